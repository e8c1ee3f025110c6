// Terms that are widened or narrowed on their way into the sum.
//
// RUN: %clang -O2 -Rpass-analysis=chainfold-matmul -c %s -o %t.o 2>&1 | \
// RUN:   grep -c 'is a matrix product' | FileCheck %s
// CHECK: {{^2$}}

void wide(int *C, const int *A, const int *B, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      long long s = 0;
      for (int p = 0; p < n; p++)
        s += A[i * n + p] * B[p * n + j];
      C[i * n + j] = s;
    }
}
void narrow(short *C, const short *A, const short *B, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      short s = 0;
      for (int p = 0; p < n; p++)
        s += (short)(A[i * n + p] * B[p * n + j]);
      C[i * n + j] = s;
    }
}
