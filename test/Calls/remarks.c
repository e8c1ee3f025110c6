// What is reordered, and why the rest is not.
//
// RUN: %clang -O2 -c %s -o /dev/null -mllvm -chainfold-reorder-calls \
// RUN:   -Rpass=chainfold-matmul -Rpass-missed=chainfold-matmul \
// RUN:   -mllvm -chainfold-disable=kernels -fverify-intermediate-code -Xclang -verify

#include <cblas.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 64, R = 4 };
void observe(double *Data);

#define GEMM(Rows, Columns, Inner, Alpha, A, B, Beta, C)                       \
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, Rows, Columns, Inner, \
              Alpha, A, Inner, B, Columns, Beta, C, Columns)
#define FIRST(T) GEMM(N, N, R, 1, A, B, 0, T)
#define SECOND(T) GEMM(N, R, N, 1, T, C, 0, D)
#define MATRICES double *A, double *B, double *C, double *D

// clang-format off
void plain(MATRICES) {
  double T[N * N];
  FIRST(T);
  SECOND(T); // expected-remark {{computed (A*B)*C as A*(B*C): 32768 multiplications become 2048 (16.0x)}}
}

void alreadyBest(MATRICES) {
  double T[R * R];
  GEMM(R, R, N, 1, B, C, 0, T);
  GEMM(N, R, R, 1, A, T, 0, D);
}

void runTime(int M, int K, MATRICES) {
  double *T = malloc(sizeof(double) * M * M);
  GEMM(M, M, K, 1, A, B, 0, T);
  GEMM(M, K, M, 1 / sqrt(K), T, C, 0, D); // expected-remark {{as A*(B*C): 2*n*m^2 + n*m multiplications become 2*n^2*m + n*m}}
  free(T);
}

void squareSizesTie(int M, MATRICES) {
  double T[M * M];
  GEMM(M, M, M, 1, A, B, 0, T);
  GEMM(M, M, M, 1, T, C, 0, D);
}

void resultPreparedBetween(int M, MATRICES, const double *Bias) {
  double T[N * N];
  FIRST(T);
  for (int J = 0; J < M; J++)
    D[J] = Bias[J];
  cblas_dscal(M, 2, D, 1);
  GEMM(N, R, N, 1, T, C, 1, D); // expected-remark {{33024 multiplications become 2304}}
}

double readLater(MATRICES) {
  double T[N * N];
  FIRST(T);
  SECOND(T); // expected-remark {{the temporary is read at line 62}}
  return T[1];
}

void passedOn(MATRICES) {
  double T[N * N];
  FIRST(T);
  SECOND(T); // expected-remark {{the temporary may be read by the call of observe at line 69}}
  observe(T);
}

void callersBuffer(MATRICES, double *T) {
  FIRST(T);
  SECOND(T); // expected-remark {{memory that this function does not own}}
}

void temporaryChanged(MATRICES) {
  double T[N * N];
  FIRST(T);
  T[3] = 1;
  SECOND(T); // expected-remark {{the temporary is changed at line 80}}
}

void inputChanged(MATRICES) {
  double T[N * N];
  FIRST(T);
  A[3] = 1;
  SECOND(T); // expected-remark {{the code at line 87 may change an input between the steps}}
}

void inputPassedOn(MATRICES) {
  double T[N * N];
  FIRST(T);
  observe(B);
  SECOND(T); // expected-remark {{the call of observe at line 94 stands between the steps}}
}

void inPlace(MATRICES) {
  double T[N * N];
  FIRST(T);
  GEMM(N, R, N, 1, T, C, 0, A); // expected-remark {{computed (A*B)*C as A*(B*C)}}
}

void partlyRead(MATRICES) {
  double T[N * N];
  FIRST(T);
  GEMM(N / 2, R, N, 1, T, C, 0, D); // expected-remark {{24576 multiplications become 1536}}
}

void partlyCleared(MATRICES) {
  double T[N * N];
  memset(T, 0, sizeof(T) - 1);
  GEMM(N, N, R, 1, A, B, 1, T);
  SECOND(T); // expected-remark {{computed (A + B*C)*D as A*D + B*(C*D)}}
}

// Neither this nor an exact scaling is reordered.
void zeroAlpha(MATRICES) {
  double T[N * N];
  GEMM(N, N, R, 0, A, B, 0, T);
  SECOND(T);
}

void paidOnce(int Count, MATRICES) {
  double T[N * N];
  FIRST(T);
#pragma clang loop unroll(disable)
  for (int J = 0; J < Count; J++, C += N * R, D += N * R)
    SECOND(T); // expected-remark {{a loop uses the product more than once}}
}

// With a negative K, the second call would read the previous call's product.
void staleProduct(int K, MATRICES) {
  static double T[N * N];
  GEMM(N, N, K, 1, A, B, 0, T);
  SECOND(T); // expected-remark {{its sizes may differ next time}}
}

void chosenTranspose(enum CBLAS_TRANSPOSE Op, MATRICES) {
  double T[N * N];
  FIRST(T);
  cblas_dgemm(CblasRowMajor, Op, CblasNoTrans, N, R, N, 1, T, N, C, R, 0, D, R); // expected-remark {{a transposition is not a standard constant}}
}

__attribute__((minsize)) void small(MATRICES) {
  double T[N * N];
  FIRST(T); // expected-remark {{the function is optimised for size}}
  SECOND(T);
}

void strict(MATRICES) {
#pragma STDC FENV_ACCESS ON
  double T[N * N];
  FIRST(T); // expected-remark {{strict floating point}}
  SECOND(T);
}

void scaledExactly(MATRICES) {
  double T[N * N];
  FIRST(T);
  for (int J = 0; J < N * N; J++)
    T[J] *= 3;
  SECOND(T);
}

void logged(FILE *Log, MATRICES) {
  double T[N * N];
  FIRST(T);
  fputc('.', Log);
  SECOND(T); // expected-remark {{no work moves across it}}
}

void otherRoutines(MATRICES, double *G) {
  static _Thread_local double T[N * N];
  FIRST(T);
  cblas_dsyrk(CblasRowMajor, CblasUpper, CblasTrans, R, N, 1, A, R, 0, G, R);
  SECOND(T); // expected-remark-re {{(16.0x){{$}}}}
}

void solvedInPlace(MATRICES, double *L) {
  double T[N * N];
  FIRST(T);
  cblas_dtrsm(CblasRowMajor, CblasLeft, CblasLower, CblasNoTrans, CblasUnit, N, R, 1, L, N, A, R);
  SECOND(T); // expected-remark-re {{the call of cblas_dtrsm at line {{[0-9]+}} may change an input}}
}

void computedOnce(int Count, MATRICES) {
  double T[N * N];
  for (int J = 0; J < Count; J++) {
    if (J % 3 == 0)
      FIRST(T); // expected-remark {{only in the first iteration}}
    SECOND(T); // expected-remark {{the temporary outlives the call or the iteration}}
  }
}

void eitherBuffer(int Large, MATRICES) {
  double Local[N * N], *T = Large ? malloc(sizeof(Local)) : Local;
  FIRST(T);
  SECOND(T); // expected-remark {{memory that this function does not own}}
}

void inPlaceTooLarge(MATRICES) {
  double T[N * N];
  GEMM(N, N, N, 1, A, B, 0, T);
  GEMM(N, 48, N, 1, T, C, 0, A); // expected-remark {{the new temporaries fit neither the stack nor}}
}
