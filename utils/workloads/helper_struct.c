// FLAGS:
// Textbook style: a matrix struct that carries its sizes, and a product that
// allocates its result. Computes the low-rank product U*V*x.
#include "harness.h"

typedef struct {
  int rows, columns;
  double *at;
} Matrix;

static Matrix product(Matrix A, Matrix B) {
  Matrix C = {A.rows, B.columns, calloc((size_t)A.rows * B.columns, sizeof(double))};
  if (!C.at)
    abort();
  for (int i = 0; i < A.rows; i++)
    for (int k = 0; k < A.columns; k++)
      for (int j = 0; j < B.columns; j++)
        C.at[i * C.columns + j] += A.at[i * A.columns + k] * B.at[k * B.columns + j];
  return C;
}

KERNEL void apply(Matrix U, Matrix V, Matrix x, Matrix *y) {
  free(y->at);
#ifdef BY_HAND
  Matrix Vx = product(V, x);
  *y = product(U, Vx);
  free(Vx.at);
#else
  Matrix UV = product(U, V);
  *y = product(UV, x);
  free(UV.at);
#endif
}

int main(void) {
  int n = at_run_time(100), rank = at_run_time(5);
  Matrix U = {n, rank, new_doubles(n * rank, 1)}, V = {rank, n, new_doubles(rank * n, 2)};
  Matrix x = {n, at_run_time(1), new_doubles(n, 3)}, y = {0, 0, NULL};
  MEASURE(20, apply(U, V, x, &y), sum_doubles(y.at, n));
  free(U.at), free(V.at), free(x.at), free(y.at);
}
