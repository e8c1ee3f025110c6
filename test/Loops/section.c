// Code in a section calls nothing outside it for a helper that it inlines.
//
// RUN: %clang --target=x86_64-linux-gnu -O2 -S -emit-llvm %s -o - | \
// RUN:   FileCheck %s --implicit-check-not='call {{.*@(chainfold|.*nest)}}'
// CHECK: section ".ramfunc"

#define INLINE static inline __attribute__((always_inline))
INLINE void flat(int *C, const int *A, const int *B, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      int s = 0;
      for (int p = 0; p < n; p++)
        s += A[i * n + p] * B[p * n + j];
      C[i * n + j] = s;
    }
}
INLINE void rows(int **C, int **A, int **B, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int p = 0; p < n; p++)
        C[i][j] += A[i][p] * B[p][j];
}
__attribute__((section(".ramfunc"))) void f(int *C, int *A, int *B, int n) {
  flat(C, A, B, n);
}
__attribute__((section(".ramfunc"))) void g(int **C, int **A, int **B, int n) {
  rows(C, A, B, n);
}
