// Each routine is read rightly, with each option, in both layouts of CBLAS and
// through Fortran: all calls become kernels, which give the library's results.
//
// RUN: clang++ -std=c++17 -O0 %s -o %t.stock -lblas
// RUN: %reference-blas %t.stock > %t.expected
// RUN: %clangxx -std=c++17 -O1 -mllvm -chainfold-reorder %s -c -o %t.o \
// RUN:   -fverify-intermediate-code
// RUN: llvm-nm -u %t.o | FileCheck %s --implicit-check-not='{{cblas|_$}}'
// RUN: clang++ %t.o -o %t && %t | diff - %t.expected
// CHECK: printf

#include <cblas.h>
#include <cstdio>
#include <utility>

using Text = const char *;
using Size = const int &;
using Number = const double &;
using In = const double *;
using Out = double *;

extern "C" {
void dger_(Size, Size, Number, In, Size, In, Size, Out, Size);
void dsyrk_(Text, Text, Size, Size, Number, In, Size, Number, Out, Size);
void dsymm_(Text, Text, Size, Size, Number, In, Size, In, Size, Number, Out,
            Size);
void dsymv_(Text, Size, Number, In, Size, In, Size, Number, Out, Size);
void dtrmm_(Text, Text, Text, Text, Size, Size, Number, In, Size, Out, Size);
void dtrmv_(Text, Text, Text, Size, In, Size, Out, Size);
double ddot_(Size, In, Size, In, Size);
void daxpy_(Size, Number, In, Size, Out, Size);
void dscal_(Size, Number, Out, Size);
void dcopy_(Size, In, Size, Out, Size);
}

enum { M = 3, N = 2, Ld = 5, Room = 32 };

template <int Choice> struct Options {
  static constexpr bool IsFortran = Choice % 3 == 2;
  static constexpr auto Layout = Choice % 3 ? CblasColMajor : CblasRowMajor;
  static constexpr int U = Choice / 3 & 1, T = Choice / 6 & 1,
                       D = Choice / 12 & 1, S = Choice / 24;
  static constexpr auto Uplo = U ? CblasUpper : CblasLower;
  static constexpr auto Trans = T ? CblasTrans : CblasNoTrans;
  static constexpr auto Diag = D ? CblasUnit : CblasNonUnit;
  static constexpr auto Side = S ? CblasLeft : CblasRight;
  static constexpr Text FUplo = U ? "U" : "l", FTrans = T ? "t" : "N",
                        FDiag = D ? "U" : "N", FSide = S ? "L" : "R";
  static constexpr int Step = U ? -2 : 3;
};

#define ROUTINE(Name)                                                          \
  template <int Choice, typename O = Options<Choice>>                          \
  __attribute__((noinline)) void Name(In __restrict A, In __restrict B,        \
                                      Out __restrict C)

// Routines without a sum gain only in a chain.
ROUTINE(ger) {
  double T[M * M] = {};
  if (O::IsFortran) {
    dger_(M, M, 2, A, O::Step, B, 1, T, M);
    dsymm_("L", "U", M, M, 1, A, Ld, T, M, 0, C, Ld);
  } else {
    cblas_dger(O::Layout, M, M, 2, A, O::Step, B, 1, T, M);
    cblas_dsymm(O::Layout, CblasLeft, CblasUpper, M, M, 1, A, Ld, T, M, 0, C,
                Ld);
  }
}

ROUTINE(syrk) {
  if (O::IsFortran)
    dsyrk_(O::FUplo, O::FTrans, M, N, 2, A, Ld, -1, C, Ld);
  else
    cblas_dsyrk(O::Layout, O::Uplo, O::Trans, M, N, 2, A, Ld, -1, C, Ld);
}

ROUTINE(symm) {
  if (O::IsFortran)
    dsymm_(O::T ? "L" : "R", O::FUplo, M, N, 2, A, Ld, B, Ld, 3, C, Ld);
  else
    cblas_dsymm(O::Layout, O::T ? CblasLeft : CblasRight, O::Uplo, M, N, 2, A,
                Ld, B, Ld, 3, C, Ld);
}

ROUTINE(symv) {
  if (O::IsFortran)
    dsymv_(O::FUplo, M, 2, A, Ld, B, O::Step, 0, C, -1);
  else
    cblas_dsymv(O::Layout, O::Uplo, M, 2, A, Ld, B, O::Step, 0, C, -1);
}

ROUTINE(trmm) {
  if (O::IsFortran)
    dtrmm_(O::FSide, O::FUplo, O::FTrans, O::FDiag, M, N, 2, A, Ld, C, Ld);
  else
    cblas_dtrmm(O::Layout, O::Side, O::Uplo, O::Trans, O::Diag, M, N, 2, A, Ld,
                C, Ld);
}

ROUTINE(trmv) {
  if (O::IsFortran)
    dtrmv_(O::FUplo, O::FTrans, O::FDiag, M, A, Ld, C, O::Step);
  else
    cblas_dtrmv(O::Layout, O::Uplo, O::Trans, O::Diag, M, A, Ld, C, O::Step);
}

ROUTINE(vectors) {
  double T[M];
  if (O::IsFortran) {
    dcopy_(M, A, O::Step, T, 1);
    dscal_(M, 3, T, 1);
    daxpy_(M, -2, B, 2, T, -1);
    C[0] = ddot_(M, T, 1, B, O::Step);
  } else {
    cblas_dcopy(M, A, O::Step, T, 1);
    cblas_dscal(M, 3, T, 1);
    cblas_daxpy(M, -2, B, 2, T, -1);
    C[0] = cblas_ddot(M, T, 1, B, O::Step);
  }
}

__attribute__((noinline)) static void show(Text Name, int Choice,
                                           void (*Routine)(In, In, Out)) {
  double Memory[3][Room];
  for (int I = 0; I < 3 * Room; ++I)
    Memory[I / Room][I % Room] = I * I % 23 - 9;
  Routine(Memory[0], Memory[1], Memory[2]);
  printf("%s %d:", Name, Choice);
  for (double Element : Memory[2])
    printf(" %d", int(Element));
  printf("\n");
}

template <typename F, int... Choices>
static void each(std::integer_sequence<int, Choices...>, F Show) {
  (Show(std::integral_constant<int, Choices>()), ...);
}

#define SHOW(Name, Count)                                                      \
  each(std::make_integer_sequence<int, Count>(),                               \
       [](auto Choice) { show(#Name, Choice, Name<Choice.value>); })

int main() {
  SHOW(ger, 6);
  SHOW(syrk, 12);
  SHOW(symm, 12);
  SHOW(symv, 6);
  SHOW(trmm, 48);
  SHOW(trmv, 24);
  SHOW(vectors, 6);
}
