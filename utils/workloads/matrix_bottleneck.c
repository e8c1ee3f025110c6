// FLAGS: -fenable-matrix
// Five linear stages with a narrow middle: neither left-to-right nor
// right-to-left is the best order.
#include "harness.h"

#define MATRIX(rows, columns) __attribute__((matrix_type(rows, columns)))
typedef double square MATRIX(16, 16);
typedef double tall MATRIX(16, 2);
typedef double wide MATRIX(2, 12);
typedef double mixer MATRIX(12, 20);
typedef double batch MATRIX(20, 16);
struct stages {
  square A;
  tall B;
  wide C;
  mixer D;
  batch E;
};

KERNEL void compose(const struct stages *s, square *out) {
#ifdef BY_HAND
  *out = (s->A * s->B) * (s->C * s->D * s->E);
#else
  *out = s->A * s->B * s->C * s->D * s->E;
#endif
}

int main(void) {
  static struct stages stages;
  static square out;
  FILL_D(stages, 1);
  MEASURE(700, compose(&stages, &out), SUM_D(out));
}
