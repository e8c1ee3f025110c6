// A loop may end at the length of each row, or check against it. A scan shows
// that all rows are as long as the first; ragged ones run as written.
//
// RUN: clang++ -O0 %s -o %t.stock && %t.stock > %t.expected
// RUN: %clangxx -O2 -g -fverify-intermediate-code -Rpass=chainfold-matmul %s -o %t 2>&1 | FileCheck %s
// RUN: %t | diff - %t.expected

#include <cstdio>
#include <stdexcept>
#include <vector>

#define APART __attribute__((noinline))
using Rows = std::vector<std::vector<double>>;

APART void bounded(const Rows &A, const Rows &B, Rows &C) {
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: wrote a kernel for C[i][j]
  for (size_t I = 0; I < A.size(); I++)
    for (size_t K = 0; K < A[I].size(); K++)
      for (int J = 0; J < int(B[K].size()); J++)
        C[I][J] += A[I][K] * B[K][J];
}

APART void checked(const Rows &A, const Rows &B, Rows &C) {
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: wrote a kernel for C[i][j]
  for (size_t I = 0; I < A.size(); I++)
    for (size_t J = 0; J < B.at(0).size(); J++)
      for (size_t K = 0; K < B.size(); K++)
        C.at(I).at(J) += A.at(I).at(K) * B.at(K).at(J);
}

APART void ranged(const Rows &A, const Rows &B, Rows &C) {
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: wrote a kernel for C[i][j]
  for (size_t I = 0; I < A.size(); I++)
    for (size_t J = 0; J < C[0].size(); J++) {
      size_t K = 0;
      for (double Element : A[I])
        C[I][J] += Element * B[J][K++];
    }
}

// The sizes and rows of B are loaded only for an element that is not zero.
APART void skipping(const Rows &A, const Rows &B, Rows &C) {
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: wrote a kernel for C[i][j]
  for (size_t I = 0; I < A.size(); I++)
    for (size_t K = 0; K < A[0].size(); K++)
      if (A[I][K] != 0)
        for (size_t J = 0; J < B[0].size(); J++)
          C[I][J] += A[I][K] * B[K][J];
}

static Rows filled(size_t N, double Scale) {
  Rows M(N, std::vector<double>(N));
  for (size_t E = 0; E < N * N; E++)
    M[E / N][E % N] = Scale / double(E + 3);
  return M;
}

int main() {
  for (size_t N : {0, 1, 19})
    for (auto *Product : {bounded, checked, ranged, skipping})
      for (int Short = 0; Short < (N > 1 && Product != skipping ? 5 : 1);
           Short++) {
        Rows A = filled(N, 1), B = filled(N, 3), C = filled(N, 7);
        if (Short)
          (Short % 2 || Product == ranged ? A : B)[Short < 3 ? 0 : 11]
              .pop_back();
        try {
          Product(A, B, C);
        } catch (const std::out_of_range &Error) {
          puts(Error.what());
        }
        for (const std::vector<double> &Row : C)
          printf("%a %a\n", Row.front(), Row.back());
      }
  Rows Zeros = filled(19, 0), C = filled(19, 1);
  skipping(Zeros, {}, C);
  printf("%a\n", C[3][4]);
}
