// Products as old translators, careful classes and the standard library write
// them. Each gets a kernel with the same bits, and leaves the same counters.
//
// RUN: clang++ -std=c++17 -O0 %s -o %t.stock && %t.stock > %t.expected
// RUN: %clangxx -std=c++17 -O2 -g -fverify-intermediate-code -Rpass=chainfold-matmul %s -o %t 2>&1 | FileCheck %s
// RUN: %t | diff - %t.expected

#include <cmath>
#include <cstdio>
#include <numeric>
#include <stdexcept>
#include <string>

#define PRODUCT(name)                                                          \
  __attribute__((noinline)) void name(int *n, double *a, double *b, double *c)

int I, J, K;
double Kept;

PRODUCT(globalCounters) {
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: wrote a kernel for C[i,j] += {{.*}}; K[0] = (n); ...
  for (I = 0; I < *n; I++)
    for (J = 0; J < *n; J++)
      for (K = 0; K < *n; K++)
        c[I * *n + J] += a[I * *n + K] * b[K * *n + J];
}

PRODUCT(globalSum) {
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: wrote a kernel
  for (int i = 0; i < *n; i++)
    for (int j = 0; j < *n; j++) {
      Kept = 0;
      for (int k = 0; k < *n; k++)
        Kept += a[i * *n + k] * b[k * *n + j];
      c[i * *n + j] = Kept;
    }
}

PRODUCT(translated) {
  static double Factor;
  int Rows = *n;
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: wrote a kernel
  for (J = 0; J < Rows; ++J)
    for (K = 0; K < Rows; ++K)
      if (b[K + J * Rows] != 0) {
        Factor = 2 * b[K + J * Rows];
        for (I = 0; I < Rows; ++I)
          c[I + J * Rows] += Factor * a[I + K * Rows];
      }
  Kept = Factor;
}

PRODUCT(threshold) {
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: wrote a kernel for C[i,j]
  for (int i = 0, Rows = *n; i < Rows; i++)
    for (int k = 0; k < Rows; k++)
      if (std::fabs(a[i * Rows + k]) > 0.01)
        for (int j = 0; j < *n; j++)
          c[i * Rows + j] += a[i * Rows + k] * b[k * Rows + j];
}

struct Careful {
  int Size;
  double *Elements;

  double &operator()(int Row, int Column) {
    if (Row < 0)
      Row += Size;
    if (Row >= Size || Column >= 21)
      throw std::out_of_range(
          std::string(__func__) + ": no element " + std::to_string(Row) + ", " +
          std::to_string(Column) + " in " + std::to_string(Size) + " rows\n");
    return Elements[Row * Size + Column];
  }
};

PRODUCT(checked) {
  Careful A{*n, a}, B{*n, b}, C{*n, c};
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: wrote a kernel for C[i,j]
  for (int i = 0; i < A.Size; i++)
    for (int j = 0; j < A.Size; j++)
      for (int k = 0; k < A.Size; k++)
        C(i, j) += A(i, k) * B(k, j);
}

PRODUCT(reduced) {
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: wrote a kernel for C[i,j]
  for (long i = 0, Rows = *n; i < Rows; i++)
    for (long j = 0; j < Rows; j++)
      c[i * Rows + j] = std::transform_reduce(a + i * Rows, a + (i + 1) * Rows,
                                              b + j * Rows, 0.0);
}

PRODUCT(halves) {
  auto *In = (_Float16 *)a, *Out = (_Float16 *)c;
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: wrote a kernel for C[j,i] = A[i,j]
  for (int i = 0, Rows = *n; i < Rows; i++)
    for (int j = 0; j < Rows; j++)
      Out[j * Rows + i] = In[i * Rows + j];
}

int main() {
  enum { Room = 23 * 23 };
  static double Memory[3 * Room];
  for (auto *Product : {globalCounters, globalSum, translated, threshold,
                        checked, reduced, halves})
    for (int N : {0, 2, 19, 23})
      for (double Least : {0.0, 0.001, 1.0}) {
        for (int E = 0; E < 3 * Room; E++)
          Memory[E] = E * 37 % 101 / 7.0 + Least;
        I = J = K = Kept = -1;
        try {
          Product(&N, Memory, Memory + Room, Memory + 2 * Room);
        } catch (const std::out_of_range &Error) {
          puts(Error.what());
        }
        unsigned Hash = 0;
        for (unsigned Byte = 0; Byte < sizeof Memory; Byte++)
          Hash = Hash * 31 + ((unsigned char *)Memory)[Byte];
        printf("%x %d %d %d %a\n", Hash, I, J, K, Kept);
      }
}
