// However a temporary is made, the product is right, the work is that of the
// best order, the temporary is not allocated, and a throw leaks nothing.
//
// RUN: %clangxx -O2 -I%include -mllvm -chainfold-reorder-calls %s -c -o %t.o \
// RUN:   -fverify-intermediate-code
// RUN: clang++ -O1 -I%include %t.o %S/Inputs/library.cpp -o %t \
// RUN:   -Wl,--wrap=malloc,--wrap=free
// RUN: %t | FileCheck %s

#include "Inputs/library.h"
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <valarray>
#include <vector>

struct Matrix {
  Matrix(int Rows, int Columns)
      : Rows(Rows), Columns(Columns), At(size_t(Rows) * Columns) {}
  int Rows, Columns;
  std::vector<double> At;
};

Matrix operator*(const Matrix &A, const Matrix &B) {
  if (A.Columns != B.Rows)
    throw std::invalid_argument("the shapes differ");
  Matrix C(A.Rows, B.Columns);
  multiply(A.Rows, A.Columns, B.Columns, A.At.data(), B.At.data(), C.At.data());
  return C;
}

using Input = const Matrix &;

__attribute__((always_inline)) static inline void
through(double *T, Input A, Input B, Input C, Matrix &D) {
  multiply(A.Rows, A.Columns, B.Columns, A.At.data(), B.At.data(), T);
  multiply(A.Rows, B.Columns, C.Columns, T, C.At.data(), D.At.data());
}

static size_t area(Input A, Input B) { return size_t(A.Rows) * B.Columns; }

void operators(Input A, Input B, Input C, Matrix &D) { D = A * B * C; }

void resized(Input A, Input B, Input C, Matrix &D) {
  std::vector<double> T;
  T.resize(area(A, B));
  multiply(A.Rows, A.Columns, B.Columns, A.At.data(), B.At.data(), T.data());
  multiply(A.Rows, B.Columns, C.Columns, T.data(), C.At.data(), D.At.data());
}

void filled(Input A, Input B, Input C, Matrix &D) {
  std::vector<double> T(area(A, B));
  std::fill(T.begin(), T.end(), 0);
  through(T.data(), A, B, C, D);
}

void unique(Input A, Input B, Input C, Matrix &D) {
  auto T = std::make_unique<double[]>(area(A, B));
  through(T.get(), A, B, C, D);
}

// It calls operator new directly, and such a call must stay.
void numeric(Input A, Input B, Input C, Matrix &D) {
  std::valarray<double> T(area(A, B));
  through(&T[0], A, B, C, D);
}

// The new temporary takes the place of this one.
void stack(Input A, Input B, Input C, Matrix &D) {
  double T[200 * 200];
  through(T, A, B, C, D);
}

void squares(Input A, Input, Input C, Matrix &D) {
  long N = A.Columns;
  std::vector<double> T(N * N);
  square("A*A", N, A.At.data(), A.At.data(), T.data());
  apply(N, T.data(), C.At.data(), D.At.data());
}

static Matrix numbered(int Rows, int Columns) {
  Matrix M(Rows, Columns);
  for (size_t I = 0; I < M.At.size(); ++I)
    M.At[I] = double(I * I % 7);
  return M;
}

static void report(const char *Name,
                   void (*volatile Style)(Input, Input, Input, Matrix &)) {
  Matrix A = numbered(200, 30), B = numbered(30, 200), C = numbered(200, 20);
  Matrix D(200, 20);
  long Live = LiveAllocations;
  Multiplications = LargestAllocation = 0;
  Style(A, B, C, D);
  printf("%s: %ld multiplications, %ld bytes,", Name, Multiplications,
         LargestAllocation);
  for (long Call : {1, 2})
    try {
      CallsUntilThrow = Call;
      Style(A, B, C, D);
    } catch (int) {
      printf(" %ld leaked,", LiveAllocations - Live);
    }
  double Sum = 0;
  for (size_t I = 0; I < D.At.size(); ++I)
    Sum += D.At[I] * double(I % 5);
  printf(" sum %.0f\n", Sum);
}

// clang-format off
int main() {
  // As written: 2000000 multiplications and 320000 bytes.
  report("operators", operators); // CHECK: operators: 240000 multiplications, 32000 bytes, 0 leaked, 0 leaked, sum 383859056
  report("resized", resized); // CHECK: resized: 240000 multiplications, 4864 bytes, 0 leaked, 0 leaked, sum 383859056
  report("filled", filled); // CHECK: filled: 240000 multiplications, 4864 bytes, 0 leaked, 0 leaked, sum 383859056
  report("unique", unique); // CHECK: unique: 240000 multiplications, 4864 bytes, 0 leaked, 0 leaked, sum 383859056
  // Whether a valarray's allocation may be left out depends on the C++ library.
  report("numeric", numeric); // CHECK: numeric: 240000 multiplications, {{320000|4864}} bytes, 0 leaked, 0 leaked, sum 383859056
  report("stack", stack); // CHECK: stack: 240000 multiplications, 0 bytes, 0 leaked, 0 leaked, sum 383859056
  // As written: 27900 multiplications and 7200 bytes.
  report("squares", squares); // CHECK: squares: 1800 multiplications, 0 bytes, 0 leaked, 0 leaked, sum 412043
}
