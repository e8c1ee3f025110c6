// Copies stay within a budget, and there are none where time goes to a call.
// REQUIRES: x86_64
// RUN: %clang -O2 -Rpass=chainfold-unflatten -Rpass-missed=chainfold-unflatten -c %s -o %t.o 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=remark:
// RUN: llvm-size -A %t.o | awk '$1 == ".text" { exit $2 > 8000 }'

void neighbours(int *out, const int *x, int n) {
  // CHECK: [[@LINE+1]]:3: remark: took
  for (int i = 0; i < n; ++i)
    out[i] = (x[(i + n - 1) % n] ^ x[i]) + (x[(i + 1) % n] & x[(i + 2) % n]);
}

void report(unsigned);
void every_nth(const unsigned *x, int n, int m) {
  unsigned sum = 0;
  // CHECK: [[@LINE+1]]:3: remark: loop keeps its divisions: its time goes to a call
  for (int i = 0; i < n; ++i) {
    sum += x[i];
    if (i % m == 0)
      report(sum);
  }
}

void strided(float *restrict out, const float *x, const long *extent,
             const long *s, const long *t, int rank, long n) {
  // CHECK: [[@LINE+1]]:3: remark: copied the loop for each rank
  for (long i = 0; i < n; ++i) {
    long rest = i, a = 0, b = 0;
    for (int d = rank - 1; d >= 0; rest /= extent[d--])
      a += rest % extent[d] * s[d], b += rest % extent[d] * t[d];
    out[i] = x[a] + x[b];
  }
}
