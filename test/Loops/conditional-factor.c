// The factor of a copy that may be skipped joins the alpha of a later step.
//
// RUN: %clang -O2 -ffast-math -c %s -o /dev/null -fverify-intermediate-code \
// RUN:   -Rpass=chainfold-matmul 2>&1 | FileCheck %s
// CHECK: computed {{.*}}: 2*n*m^2 + m^2 + n*m multiplications become 2*n^2*m + n*m + 1

#include <stdlib.h>

void chain(int N, int R, const double *restrict A, const double *restrict B,
           const double *restrict C, double *restrict D, int Wanted,
           const double *restrict Scale) {
  double *T = malloc(8L * N * N), *U = malloc(8L * N * N);
  for (int I = 0; I < N; ++I)
    for (int J = 0; J < N; ++J) {
      double Sum = 0;
      for (int P = 0; P < R; ++P)
        Sum += A[I * R + P] * B[P * N + J];
      T[I * N + J] = Sum;
    }
  if (Wanted) {
    double Factor = *Scale * 3;
    for (int I = 0; I < N; ++I)
      for (int J = 0; J < N; ++J)
        U[I * N + J] = Factor * T[J * N + I];
  }
  for (int I = 0; I < N; ++I)
    for (int J = 0; J < R; ++J) {
      double Sum = 0;
      for (int P = 0; P < N; ++P)
        Sum += U[I * N + P] * C[P * R + J];
      D[I * R + J] = 2 * Sum;
    }
  free(T);
  free(U);
}
