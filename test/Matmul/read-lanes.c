// Only the part of a product that constant subscripts read is computed.
// RUN: clang -fenable-matrix -O1 %s -o %t.stock && %t.stock > %t.expected
// RUN: %clang -fenable-matrix -O2 -mllvm -chainfold-reorder -Rpass=chainfold-matmul %s -o %t 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not='part that is read'
// RUN: %t | diff - %t.expected
// RUN: %clang -fenable-matrix -O2 -Rpass=chainfold-matmul %s -o %t 2>&1 \
// RUN:   | not grep 'part that is read'

#include <stdio.h>
#include <string.h>

#define KERNEL __attribute__((noinline)) void
enum { N = 12, M = 10 };
typedef double Square __attribute__((matrix_type(N, N)));
typedef double Wide __attribute__((matrix_type(M, N)));

KERNEL trace(Square *A, Square *B, Wide *W, double *Out) {
  // CHECK-DAG: c:[[@LINE+1]]:{{.*}} part that is read: 144 elements become 12
  Square P = *A * *B;
  for (int Row = 0; Row < N; Row++)
    *Out += P[Row][Row];
}

KERNEL column(Square *A, Square *B, Wide *W, double *Out) {
  // CHECK-DAG: c:[[@LINE+2]]:{{.*}} part that is read: 120 elements become 10
  // CHECK-DAG: c:[[@LINE+1]]:{{.*}} as A[10x12] * (B[12x12] * C[12x1])
  Wide P = *W * *A * *B;
  for (int Row = 0; Row < M; Row++)
    Out[Row] = P[Row][7];
}

KERNEL block(Square *A, Square *B, Wide *W, double *Out) {
  // CHECK-DAG: c:[[@LINE+1]]:{{.*}} part that is read: 120 elements become 6
  Wide P = *W * *A * *B;
  Out[0] = P[9][2], Out[1] = P[1][11], Out[2] = P[4][2], Out[3] = P[9][11];
}

KERNEL anyElement(Square *A, Square *B, Wide *W, double *Out) {
  Square P = *A * *B;
  Out[1] = P[(int)Out[0] + 3][1] + P[0][0];
}

int main(void) {
  void (*Cases[])(Square *, Square *, Wide *, double *) = {trace, column, block,
                                                           anyElement};
  static union {
    Square Squares[3];
    double Elements[3 * N * N];
  } In;
  for (int E = 0; E < 3 * N * N; E++)
    In.Elements[E] = E * E % 13 - 5;
  Wide W;
  memcpy(&W, &In.Squares[2], sizeof(W));
  for (int Case = 0; Case < 4; Case++) {
    double Out[N] = {0};
    Cases[Case](&In.Squares[0], &In.Squares[1], &W, Out);
    for (int E = 0; E < N; E++)
      printf("%g ", Out[E]);
    printf("\n");
  }
}
