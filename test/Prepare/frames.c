// A helper's large variables stay out of a frame from which deep calls start.
//
// RUN: %clang -O2 -fstack-usage %s -c -o %t.o && FileCheck %s < %t.su
// RUN: %clang %t.o -o %t && ulimit -s 2048 && %t

#include <string.h>

enum { N = 200 };
typedef unsigned long long Matrix[N][N];

// CHECK-DAG: :mul{{[[:space:]]+}}32{{[0-9][0-9][0-9][0-9][[:space:]]}}
static void mul(Matrix out, Matrix a, Matrix b) {
  Matrix t;
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) {
      unsigned long long s = 0;
      for (int k = 0; k < N; k++)
        s += a[i][k] * b[k][j];
      t[i][j] = s;
    }
  memcpy(out, t, sizeof t);
}

// CHECK-DAG: :power{{[[:space:]]+[0-9][0-9]?[0-9]?[[:space:]]}}
void power(Matrix r, Matrix a, long e) {
  if (e == 1) {
    memcpy(r, a, sizeof(Matrix));
    return;
  }
  power(r, a, e / 2);
  mul(r, r, r);
  if (e & 1)
    mul(r, r, a);
}

static Matrix A, R;
int main(void) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++)
      A[i][j] = (i == j) + (j == i + 1);
  power(R, A, 1025);
  return R[3][4] != 1025;
}
