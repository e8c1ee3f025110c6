// A product into separate rows joins the one that reads it, unless anything
// else can see those rows or an operand changes in between. All numbers are
// small integers, so every order gives the same bits.
//
// RUN: clang++ -O0 %s -o %t.stock && %t.stock > %t.expected
// RUN: %clangxx -O2 -ffast-math -g -fverify-intermediate-code -Rpass=chainfold-matmul %s -o %t 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=become
// RUN: %t | diff - %t.expected

#include <cstdio>
#include <cstdlib>
#include <vector>

#define APART __attribute__((noinline))
using Rows = std::vector<std::vector<double>>;

struct Matrix {
  size_t Height, Width;
  Rows At;

  Matrix(size_t Height, size_t Width, double Start = 0)
      : Height(Height), Width(Width),
        At(Height, std::vector<double>(Width, Start)) {}
};

static Matrix times(const Matrix &A, const Matrix &B, double Start = 0) {
  Matrix C(A.Height, B.Width, Start);
  for (size_t I = 0; I < A.Height; I++)
    for (size_t J = 0; J < B.Width; J++)
      for (size_t K = 0; K < A.Width; K++)
        C.At[I][J] += A.At[I][K] * B.At[K][J];
  return C;
}

APART void show(const Matrix &M) {
  double Total = 0;
  for (size_t I = 0; I < M.Height; I++)
    for (size_t J = 0; J < M.Width; J++)
      Total += M.At[I][J] * double(1 + (I + 3 * J) % 7);
  printf("%ld\n", long(Total));
}

APART Matrix three(const Matrix &A, const Matrix &B, const Matrix &X) {
  // CHECK-DAG: cpp:[[@LINE+1]]:{{.*}} multiplications become
  return times(times(A, B, 2), X);
}

APART Matrix four(const Matrix &A, const Matrix &B, const Matrix &X) {
  // CHECK-DAG: cpp:[[@LINE+1]]:{{.*}} multiplications become
  return times(times(times(A, B), A), X);
}

APART double repeated(Matrix &A, const Matrix &B, const Matrix &X, int Runs) {
  double Total = 0;
  for (int Run = 0; Run < Runs; Run++) {
    // CHECK-DAG: cpp:[[@LINE+1]]:{{.*}} multiplications become
    Total += times(times(A, B), X).At[0][0];
    A.At[0][0] += 1;
  }
  return Total;
}

APART Matrix readLater(const Matrix &A, const Matrix &B, const Matrix &X) {
  Matrix T = times(A, B), Y = times(T, X);
  Y.At[0][0] += T.At[0][0];
  return Y;
}

APART Matrix shown(const Matrix &A, const Matrix &B, const Matrix &X) {
  Matrix T = times(A, B), Y = times(T, X);
  show(T);
  return Y;
}

APART Matrix rowKept(const Matrix &A, const Matrix &B, const Matrix &X,
                     Matrix &Kept) {
  Matrix T = times(A, B), Y = times(T, X);
  Kept.At[0].swap(T.At[0]);
  return Y;
}

APART Matrix inputChanged(Matrix &A, const Matrix &B, const Matrix &X) {
  Matrix T = times(A, B);
  A.At[0][0] += 1;
  return times(T, X);
}

APART Matrix rowsSwapped(const Matrix &A, const Matrix &B, const Matrix &X) {
  Matrix T = times(A, B);
  T.At.front().swap(T.At.back());
  return times(T, X);
}

static double **allocate(int Height, int Width, int Step) {
  auto **Table = (double **)malloc(Height * sizeof(double *));
  auto *Block = (double *)calloc(Height * Width, sizeof(double));
  for (int I = 0; I < Height; I++)
    Table[I] = Block + I * Step;
  return Table;
}

static void release(double **Table) {
  free(Table[0]);
  free(Table);
}

static void add(int N, int M, double **A, double **B, double **C) {
  for (int I = 0; I < N; I++)
    for (int K = 0; K < N; K++)
      for (int J = 0; J < M; J++)
        C[I][J] += A[I][K] * B[K][J];
}

// With a short step the temporary's rows lie on each other.
APART void inC(int N, int M, int Step, double **A, double **X, double **Y) {
  double **T = allocate(N, N, Step);
  add(N, N, A, A, T);
  // CHECK-DAG: cpp:[[@LINE+1]]:{{.*}} multiplications become
  add(N, M, T, X, Y);
  release(T);
}

APART void inPlace(int N, int M, double **A, double **X) {
  double **T = allocate(N, N, N);
  add(N, N, A, A, T);
  // CHECK-DAG: cpp:[[@LINE+1]]:{{.*}} multiplications become
  add(N, M, T, X, A);
  release(T);
}

// A dense temporary would be the first allocation here.
APART void onStack(int N, int M, double **A, double **X, double **Y) {
  double Block[40][40] = {}, *T[40];
  for (int I = 0; I < N; I++)
    T[I] = Block[I];
  add(N, N, A, A, T);
  add(N, M, T, X, Y);
}

APART void carried(int N, int M, int Runs, double **A, double **X, double **Y) {
  double **T = allocate(N, N, N);
  for (int Run = 0; Run < Runs; Run++) {
    add(N, N, A, A, T);
    add(N, M, T, X, Y);
  }
  release(T);
}

static Matrix filled(size_t Height, size_t Width, int Seed) {
  Matrix M(Height, Width);
  for (size_t E = 0; E < Height * Width; E++)
    M.At[E / Width][E % Width] = int((E * E + Seed * E) % 5) - 2;
  return M;
}

static std::vector<double *> tableOf(Matrix &M) {
  std::vector<double *> Table;
  for (std::vector<double> &Row : M.At)
    Table.push_back(Row.data());
  return Table;
}

int main() {
  for (int N : {1, 3, 37}) {
    for (int M : {1, 2, 50}) {
      Matrix A = filled(N, N, 1), B = filled(N, N, 2), X = filled(N, M, 3),
             Y = filled(N, M, 4);
      for (auto *Chain : {three, four, readLater, shown, rowsSwapped})
        show(Chain(A, B, X));
      printf("%ld\n", long(repeated(A, B, X, 3)));
      show(inputChanged(A, B, X));
      show(rowKept(A, A, X, B));
      show(B);
      auto OfA = tableOf(A), OfX = tableOf(X), OfY = tableOf(Y);
      for (int Step : {N, N / 2})
        inC(N, M, Step, OfA.data(), OfX.data(), OfY.data());
      onStack(N, M, OfA.data(), OfX.data(), OfY.data());
      carried(N, M, 3, OfA.data(), OfX.data(), OfY.data());
      show(Y);
      inC(N, 1, N, OfA.data(), OfX.data(), OfA.data());
      show(A);
      inPlace(N, M < N ? M : N, OfA.data(), OfX.data());
      show(A);
    }
  }
}
