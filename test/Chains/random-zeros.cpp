// Local matrices with seeded patterns of zeros, ones and other numbers, each
// read by several products, alone and in chains.
// RUN: clang++ -std=c++17 -O0 %s -o %t.stock && %t.stock > %t.expected
// RUN: %clangxx -std=c++17 -O2 -mllvm -chainfold-reorder -Rpass=chainfold-matmul %s -o %t 2>&1 \
// RUN:   | FileCheck %s
// RUN: %t | diff - %t.expected
// CHECK: left out the constant zeros and ones

#include <cstdio>
#include <utility>

constexpr int N = 6;
using Matrix = double[N][N];

constexpr unsigned mix(unsigned Seed, unsigned Position) {
  return (Seed * 977 + Position * Position * 31 + Position) * 2654435761U >> 20;
}

template <bool Transposes>
static inline __attribute__((always_inline)) void multiply(Matrix A, Matrix B,
                                                           Matrix C) {
  for (int Row = 0; Row < N; Row++)
    for (int J = 0; J < N; J++) {
      double Sum = 0;
      for (int K = 0; K < N; K++)
        Sum += A[Row][K] * (Transposes ? B[J][K] : B[K][J]);
      C[Row][J] = Sum;
    }
}

template <unsigned Seed, unsigned... Stores>
__attribute__((noinline)) void
apply(double Step, Matrix P, Matrix Q, Matrix X,
      std::integer_sequence<unsigned, Stores...>) {
  Matrix F = {}, T;
  for (int Row = 0; Row < N * int(Seed % 2); Row++)
    F[Row][Row] = 1;
  ((F[mix(Seed, Stores) % N][mix(Seed, Stores) / N % N] =
        mix(Seed, Stores + 50) % 3 ? mix(Seed, Stores + 99) % 4 != 0 : Step),
   ...);
  multiply<false>(F, P, T);
  if (Seed % 3 == 0)
    multiply<true>(P, F, X);
  if (Seed % 4 == 1)
    F[mix(Seed, 7) % N][0] = Step + 1;
  multiply<true>(T, F, Q);
  if (Seed % 3 == 1)
    multiply<false>(F, Q, X);
}

template <unsigned Seed> static void show() {
  Matrix Memory[3];
  for (int E = 0; E < 3 * N * N; E++)
    Memory[E / N / N][E / N % N][E % N] = mix(Seed, E) % 9;
  apply<Seed>(3, Memory[0], Memory[1], Memory[2],
              std::make_integer_sequence<unsigned, 9>());
  for (int E = N * N; E < 3 * N * N; E++)
    printf("%g ", Memory[E / N / N][E / N % N][E % N]);
  printf("\n");
}

template <unsigned... Seeds>
static void showAll(std::integer_sequence<unsigned, Seeds...>) {
  (show<Seeds>(), ...);
}

int main() { showAll(std::make_integer_sequence<unsigned, 24>()); }
