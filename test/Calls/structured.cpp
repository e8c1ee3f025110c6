// A new order keeps a triangular or symmetric operand with its routine, for
// each option, in both layouts of CBLAS and through Fortran.
//
// RUN: clang++ -std=c++17 -O0 %s -o %t.stock -lblas
// RUN: %reference-blas %t.stock > %t.expected
// RUN: %clangxx -std=c++17 -O1 -mllvm -chainfold-reorder %s -S -emit-llvm \
// RUN:   -mllvm -chainfold-disable=kernels -fverify-intermediate-code -o %t.ll
// RUN: grep -c 'call void @cblas_d[ts][ry]mm(.* 24, i32 [a-z ]*24, double' %t.ll \
// RUN:   | FileCheck %s --check-prefix=SQUARE
// RUN: grep -c 'call void @.*dtrmm' %t.ll | FileCheck %s --check-prefix=TRMM
// RUN: clang++ %t.ll -o %t -lblas && %reference-blas %t | diff - %t.expected
// Only the last function still has a square result.
// SQUARE: {{^1$}}
// TRMM: 49

#include <cblas.h>
#include <cstdio>
#include <utility>

using Text = const char *;
using Size = const int &;
using Number = const double &;
using In = const double *__restrict;
using Out = double *__restrict;

extern "C" {
void dgemm_(Text, Text, Size, Size, Size, Number, In, Size, In, Size, Number,
            Out, Size);
void dsymm_(Text, Text, Size, Size, Number, In, Size, In, Size, Number, Out,
            Size);
void dtrmm_(Text, Text, Text, Text, Size, Size, Number, In, Size, Out, Size);
}

enum { N = 24, R = 3, Room = N * N };

// S*B*C or C*B*S, where C is thin. S is triangular, or from 48 on symmetric.
template <int Choice>
__attribute__((noinline)) void chain(In S, In B, In C, Out D) {
  constexpr bool IsFortran = Choice % 3 == 2, IsUpper = Choice / 3 & 1,
                 IsLeft = Choice / 6 & 1, IsUnit = Choice / 12 & 1,
                 Transposes = Choice / 24 & 1;
  constexpr auto Layout = Choice % 3 ? CblasColMajor : CblasRowMajor;
  constexpr auto Side = IsLeft ? CblasLeft : CblasRight;
  constexpr auto Uplo = IsUpper ? CblasUpper : CblasLower;
  double T[Room];
  __builtin_memcpy(T, B, sizeof(T));
  if (Choice >= 48 && IsFortran)
    dsymm_(IsLeft ? "L" : "R", IsUpper ? "U" : "L", N, N, 2, S, N, B, N, 0, T,
           N);
  else if (Choice >= 48)
    cblas_dsymm(Layout, Side, Uplo, N, N, 2, S, N, B, N, 0, T, N);
  else if (IsFortran)
    dtrmm_(IsLeft ? "L" : "R", IsUpper ? "U" : "L", Transposes ? "T" : "N",
           IsUnit ? "U" : "N", N, N, 2, S, N, T, N);
  else
    cblas_dtrmm(Layout, Side, Uplo, Transposes ? CblasTrans : CblasNoTrans,
                IsUnit ? CblasUnit : CblasNonUnit, N, N, 2, S, N, T, N);
  constexpr int Rows = IsLeft ? N : R, Columns = IsLeft ? R : N;
  if (IsFortran)
    dgemm_("N", "N", Rows, Columns, N, 1, IsLeft ? T : C, N, IsLeft ? C : T, N,
           0, D, N);
  else
    cblas_dgemm(Layout, CblasNoTrans, CblasNoTrans, Rows, Columns, N, 1,
                IsLeft ? T : C, N, IsLeft ? C : T, N, 0, D, N);
}

// The loops show the triangle.
__attribute__((noinline)) void built(In S, In B, In, Out D) {
  double T[Room] = {};
  for (int Row = 0; Row < N; ++Row)
    for (int Column = Row; Column < N; ++Column)
      T[Row * N + Column] = S[Column * N + Row];
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, N, N, N, 1, T, N, B, N,
              0, D, N);
}

__attribute__((noinline)) static void show(void (*Chain)(In, In, In, Out)) {
  double Memory[4][Room];
  for (int I = 0; I < 4 * Room; ++I)
    Memory[I / Room][I % Room] = I * I % 23 - 9;
  Chain(Memory[0], Memory[1], Memory[2], Memory[3]);
  unsigned long Hash = 0;
  for (double Element : Memory[3])
    Hash = Hash * 31 + long(Element);
  printf("%lx\n", Hash);
}

template <int... Choices>
static void showAll(std::integer_sequence<int, Choices...>) {
  (show(chain<Choices>), ...);
}

int main() {
  showAll(std::make_integer_sequence<int, 60>());
  show(built);
}
