// Products on arrays of pointers get a kernel that matches the loops bit for
// bit, unless the rows of the result lie on other rows.
//
// RUN: clang++ -O0 %s -o %t.stock && %t.stock > %t.expected
// RUN: %clangxx -O2 -g -fverify-intermediate-code -Rpass-analysis=chainfold-matmul %s -o %t 2>&1 | FileCheck %s
// RUN: %t | diff - %t.expected
// RUN: llvm-nm %t | grep -q chainfold.kernel

#include <cstdio>
#include <vector>

using Rows = std::vector<std::vector<double>>;
enum { N = 20 };

static Rows times(const Rows &a, const Rows &b) {
  Rows c(a.size(), std::vector<double>(b[0].size()));
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: loop nest is a matrix product
  for (size_t i = 0; i < a.size(); i++)
    for (size_t l = 0; l < b.size(); l++)
      for (size_t j = 0; j < b[0].size(); j++)
        c[i][j] += a[i][l] * b[l][j];
  return c;
}

// Counting from 1, with a flat right operand that is transposed.
__attribute__((noinline)) void multiply(int n, double **a, double *b,
                                        double **c) {
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: loop nest is a matrix product
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= n; j++) {
      c[i][j] = 0;
      for (int l = 1; l <= n; l++)
        c[i][j] += a[i][l] * b[(j - 1) * n + l - 1];
    }
}

int main() {
  static double memory[4 * N][N + 1];
  double *apart = memory[3 * N];
  for (double *row :
       {apart, memory[N + 4], memory[N + 9] + 1, memory[7], memory[2 * N + 3],
        memory[N - 1] + 2, memory[N - 1] + 1}) {
    for (int e = 0; e < 4 * N * (N + 1); e++)
      memory[e / (N + 1)][e % (N + 1)] = e * 37 % 101 / 997.0;
    double *a[N + 1], *c[N + 1];
    for (int i = 1; i <= N; i++)
      a[i] = memory[i * 7 % N], c[i] = memory[2 * N - i];
    c[5] = row;
    multiply(N, a, memory[2 * N], c);
    for (int i = 1; i <= N; i++)
      printf("%a %a %a\n", c[i][1], c[i][i], c[i][N]);
  }

  Rows a(N, std::vector<double>(N + 3)), b(N + 3, std::vector<double>(N));
  for (int e = 0; e < N * (N + 3); e++)
    a[e % N][e / N] = b[e / N][e % N] = 1.0 / (e + 1);
  for (const auto &row : times(a, b))
    printf("%a %a\n", row.front(), row.back());
}
