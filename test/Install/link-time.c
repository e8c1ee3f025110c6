// A chain of BLAS calls that spans two files is found at link time.
// REQUIRES: ld.lld
// RUN: rm -rf %t && mkdir %t && cd %t
// DEFINE: %{lto} =
// DEFINE: %{compile} = %clang -O2 %{lto} -c %s -o main.o && %clang -O2 %{lto} -DHELPER -c %s -o helper.o
// DEFINE: %{link} = clang -O2 %{lto} -fuse-ld=lld main.o helper.o -lopenblas -Rpass=chainfold \
// DEFINE:   -Wl,--load-pass-plugin=%plugin,-mllvm,-load=%plugin,-mllvm,-chainfold-reorder-calls
// DEFINE: %{check} = 2>&1 | FileCheck %s

// REDEFINE: %{lto} = -flto
// RUN: %{compile} && %{link} %{check} && ./a.out
// REDEFINE: %{lto} = -flto=thin
// RUN: %{compile} && %{link} %{check} && ./a.out

// Distributed ThinLTO. The backend loads no plugin, so it stops at bitcode.
// RUN: clang -O2 -flto=thin -fuse-ld=lld -Wl,--thinlto-index-only main.o helper.o -lopenblas
// RUN: clang -O2 -c -emit-llvm -x ir main.o -fthinlto-index=main.o.thinlto.bc -o main.bc
// RUN: %clang -O2 -Rpass=chainfold -mllvm -chainfold-reorder-calls -c main.bc -o main.native.o %{check}
// RUN: clang -O2 -c -x ir helper.o -fthinlto-index=helper.o.thinlto.bc -o helper.native.o
// RUN: clang main.native.o helper.native.o -lopenblas && ./a.out

// CHECK: as A*(B*C)

#include <cblas.h>
#include <stdlib.h>

void multiply(int m, int k, int n, const double *A, const double *B, double *C);

#ifdef HELPER
void multiply(int m, int k, int n, const double *A, const double *B,
              double *C) {
  cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, A, m, B, k,
              0, C, m);
}
#else
enum { N = 64 };
volatile double one = 1;
double A[N * N], B[N * N], x[N], y[N];

int main(void) {
  for (int i = 0; i < N * N; i++)
    A[i] = one, B[i] = 2 * one, x[i % N] = 3 * one;
  double *AB = malloc(sizeof A);
  multiply(N, N, N, A, B, AB);
  multiply(N, N, 1, AB, x, y);
  free(AB);
  return y[N - 1] != 6 * N * N;
}
#endif
