// FLAGS: -fenable-matrix
// A dense layer with a scaled rank-2 adapter: y = W*x + scale * B*A*x.
#include "harness.h"

enum { N = 32, RANK = 2 };
typedef float weights __attribute__((matrix_type(N, N)));
typedef float up __attribute__((matrix_type(N, RANK)));
typedef float down __attribute__((matrix_type(RANK, N)));
typedef float column __attribute__((matrix_type(N, 1)));

KERNEL void layer(const weights *W, const up *B, const down *A, float scale, const column *x,
                  column *y) {
#ifdef BY_HAND
  *y = *W * *x + *B * (scale * (*A * *x));
#else
  *y = *W * *x + scale * *B * *A * *x;
#endif
}

int main(void) {
  static weights W;
  static up B;
  static down A;
  static column x, y;
  FILL_F(W, 1), FILL_F(B, 2), FILL_F(A, 3), FILL_F(x, 4);
  float scale = 1.0f / at_run_time(8);
  MEASURE(10000, layer(&W, &B, &A, scale, &x, &y), SUM_F(y));
}
