/* Chains of column-major matrices as they are written with BLAS, from left to
 * right. Factor I is Sizes[I] x Sizes[I + 1]. sweep_calls.py builds this file
 * with and without the plugin. */
#include <cblas.h>
#include <stdlib.h>

#ifndef MULTIPLY_CHAIN
#define MULTIPLY_CHAIN ChainStock
#endif

static void multiply(int M, int K, int N, const double *A, const double *B,
                     double *C) {
  cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, M, N, K, 1, A, M, B, K,
              0, C, M);
}

static double *product(int M, int K, int N, const double *A, const double *B) {
  double *C = malloc(sizeof(double) * M * N);
  if (!C)
    abort();
  multiply(M, K, N, A, B, C);
  return C;
}

static void three(const int *S, const double *const *F, double *Result) {
  double *AB = product(S[0], S[1], S[2], F[0], F[1]);
  multiply(S[0], S[2], S[3], AB, F[2], Result);
  free(AB);
}

static void four(const int *S, const double *const *F, double *Result) {
  double *AB = product(S[0], S[1], S[2], F[0], F[1]);
  double *ABC = product(S[0], S[2], S[3], AB, F[2]);
  free(AB);
  multiply(S[0], S[3], S[4], ABC, F[3], Result);
  free(ABC);
}

static void five(const int *S, const double *const *F, double *Result) {
  double *AB = product(S[0], S[1], S[2], F[0], F[1]);
  double *ABC = product(S[0], S[2], S[3], AB, F[2]);
  free(AB);
  double *ABCD = product(S[0], S[3], S[4], ABC, F[3]);
  free(ABC);
  multiply(S[0], S[4], S[5], ABCD, F[4], Result);
  free(ABCD);
}

static void six(const int *S, const double *const *F, double *Result) {
  double *AB = product(S[0], S[1], S[2], F[0], F[1]);
  double *ABC = product(S[0], S[2], S[3], AB, F[2]);
  free(AB);
  double *ABCD = product(S[0], S[3], S[4], ABC, F[3]);
  free(ABC);
  double *ABCDE = product(S[0], S[4], S[5], ABCD, F[4]);
  free(ABCD);
  multiply(S[0], S[5], S[6], ABCDE, F[5], Result);
  free(ABCDE);
}

/* By the number of factors, less three. */
void (*MULTIPLY_CHAIN[])(const int *, const double *const *,
                         double *) = {three, four, five, six};
