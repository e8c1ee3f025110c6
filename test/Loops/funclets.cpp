// On Windows, a plain call in a catch block would become unreachable.
//
// RUN: %clangxx --target=x86_64-pc-windows-msvc -O2 -S -emit-llvm %s -o - | \
// RUN:   FileCheck %s --implicit-check-not=@chainfold
// CHECK: catchpad

void risky();
void f(int **C, int **A, int **B, int n) {
  try {
    risky();
  } catch (...) {
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        int s = 0;
        for (int p = 0; p < n; p++)
          s += A[i][p] * B[p][j];
        C[i][j] = s;
      }
  }
}
