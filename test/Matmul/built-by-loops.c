// Identities that loops fill in, and chains that loops multiply up.
// DEFINE: %{flags} = -O2 -ffast-math -fenable-matrix %s
// RUN: clang %{flags} -o %t.stock && %t.stock > %t.expected
// RUN: %clang %{flags} -o %t -Rpass=chainfold-matmul -Rpass-missed=chainfold-matmul -fno-caret-diagnostics 2> %t.remarks
// RUN: FileCheck %s --implicit-check-not=remark: < %t.remarks
// RUN: %t | diff - %t.expected

#include <stdio.h>
#include <string.h>

enum { N = 12 };
typedef double Square __attribute__((matrix_type(N, N)));
typedef double Column __attribute__((matrix_type(N, 1)));
typedef double Row __attribute__((matrix_type(1, N)));

Square a[6], out;
Column k;
Row h;
volatile int last = N;

#define CASE(name) __attribute__((noinline)) void name(void)
#define LOOP _Pragma("clang loop unroll(disable)") for
#define LOAD(array) __builtin_matrix_column_major_load(array, N, N, N)
// Only an identity makes it cheaper to distribute.
#define UPDATE(identity) out = ((identity) - k * h) * a[0]

CASE(nested) {
  Square m;
  LOOP (int i = 0; i < N; i++)
    LOOP (int j = 0; j < N; j++)
      m[i][j] = i == j;
  UPDATE(m); // CHECK: :[[@LINE]]:{{.*}} remark: reordered
}

CASE(scaled_diagonal) {
  Square m;
  memset(&m, 0, sizeof m);
  LOOP (int i = N; i > 0; i--)
    m[i - 1][i - 1] = 3;
  UPDATE(m); // CHECK: :[[@LINE]]:{{.*}} remark: reordered
}

CASE(local_array) {
  double m[N * N] = {0};
  LOOP (int i = 0; i < N; i++)
    m[i * N + i] = 1;
  UPDATE(LOAD(m)); // CHECK: :[[@LINE]]:{{.*}} remark: reordered
}

CASE(past_return) {
  double m[N * N] = {0};
  LOOP (int i = 0; i < N; i++)
    m[i * N + i] = 1;
  if (!last)
    return;
  UPDATE(LOAD(m)); // CHECK: :[[@LINE]]:{{.*}} remark: reordered
}

CASE(table) {
  static const double m[N * N] = {[0] = 1,   [13] = 1,  [26] = 1,  [39] = 1,
                                  [52] = 1,  [65] = 1,  [78] = 1,  [91] = 1,
                                  [104] = 1, [117] = 1, [130] = 1, [143] = 1};
  UPDATE(LOAD(m)); // CHECK: :[[@LINE]]:{{.*}} remark: reordered
}

CASE(one_short) {
  double m[N * N] = {0};
  LOOP (int i = 0; i < N - 1; i++)
    m[i * N + i] = 1;
  UPDATE(LOAD(m));
}

CASE(unknown_bound) {
  Square m;
  memset(&m, 0, sizeof m);
  LOOP (int i = 0; i < last - 1; i++)
    m[i][i] = 1;
  UPDATE(m);
}

CASE(overwritten) {
  double m[N * N] = {0};
  LOOP (int i = 0; i < N; i++)
    m[i * N + i] = 1;
  sscanf("5", "%lf", m + 2);
  UPDATE(LOAD(m));
}

CASE(used_while_filled) {
  Square m, sum = a[1];
  memset(&m, 0, sizeof m);
  LOOP (int i = 0; i < N; i++) {
    m[i][i] = 1;
    sum += (m - k * h) * a[0];
  }
  out = sum;
}

CASE(chain) {
  Square t = a[0];
  for (int i = 1; i < 6; i++)
    t = t * a[i];
  k = t * k; // CHECK: :[[@LINE]]:{{.*}} remark: reordered
}

CASE(power) {
  Square t = a[0];
  for (int i = 1; i < 8; i++)
    t = a[0] * t; // CHECK: :[[@LINE]]:{{.*}} remark: reordered
  out = t;
}

CASE(unknown_power) {
  Square t = a[0];
  // CHECK: :[[@LINE+1]]:{{.*}} remark: {{.*}} needs a constant trip count of at most 128
  for (int i = last / 3; i > 0; i--)
    t = a[0] * t;
  out = t;
}

int main(void) {
  void (*cases[])(void) = {nested,      scaled_diagonal,   local_array,
                           table,       one_short,         unknown_bound,
                           overwritten, used_while_filled, chain,
                           power,       unknown_power,     past_return};
  for (unsigned c = 0; c < sizeof cases / sizeof *cases; c++) {
    for (int i = 0; i < N; i++) {
      k[i][0] = i % 3 - 1, h[0][i] = i % 4 - 2;
      for (int j = 0; j < 6 * N; j++)
        a[j / N][i][j % N] = (i * i + j * j * j + i * j) % 3 - 1;
    }
    cases[c]();
    for (int i = 0; i < N * N; i++)
      printf("%ld %ld\n", (long)out[i / N][i % N], (long)k[i % N][0]);
  }
}
