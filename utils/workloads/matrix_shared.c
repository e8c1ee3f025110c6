// FLAGS: -fenable-matrix
// Trap: A*B is needed anyway, so A*(B*X) would only add work.
// The written order is the best one, and BY_HAND changes nothing.
#include "harness.h"

typedef double square __attribute__((matrix_type(8, 8)));
typedef double block __attribute__((matrix_type(8, 4)));
struct result {
  square transition;
  block moved;
};

KERNEL void advance(const square *A, const square *B, const block *X, struct result *out) {
  square transition = *A * *B;
  out->moved = transition * *X;
  out->transition = transition;
}

int main(void) {
  static square A, B;
  static block X;
  static struct result out;
  FILL_D(A, 1), FILL_D(B, 2), FILL_D(X, 3);
  MEASURE(25000, advance(&A, &B, &X, &out), SUM_D(out));
}
