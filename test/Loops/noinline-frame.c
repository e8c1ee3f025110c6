// These helpers are `noinline` because they need to be.
//
// RUN: %clang -O2 %s -o %t -fverify-intermediate-code \
// RUN:   -Rpass=chainfold-matmul -Rpass-missed=chainfold-matmul 2>&1 | FileCheck %s
// RUN: %t
// CHECK: remark: wrote a kernel for C[i,j] = A[i,k] * B[k,j]

static inline void multiply(int *C, const int *A, const int *B, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      int s = 0;
      for (int p = 0; p < n; p++)
        s += A[i * n + p] * B[p * n + j];
      C[i * n + j] = s;
    }
}
void *From;
__attribute__((noinline)) void traced(int *C, int *A, int *B, int n) {
  From = __builtin_return_address(0);
  multiply(C, A, B, n);
}
__attribute__((noinline)) void labelled(int *C, int *A, int *B, int n) {
  __asm__ volatile("product_starts:");
  multiply(C, A, B, n);
}
int A[64], B[64], C[64], D[64];
volatile int N = 8;
int main(void) {
  traced(C, A, B, N);
  void *First = From;
  traced(D, C, B, N);
  labelled(C, A, B, N);
  return From == First;
}
