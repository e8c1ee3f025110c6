// RUN: %clang -O2 -g -c %s -o /dev/null -Rpass=chainfold-index -Rpass-missed=chainfold-index \
// RUN:   -fno-caret-diagnostics 2>&1 | FileCheck %s --implicit-check-not=remark:

int folded(int x, int b, int c) {
  // CHECK-DAG: remarks.c:[[@LINE+1]]:{{.*}} remark: simplified an index, which no longer needs {{[0-9]}} division
  return (x / c / b * b + x / c % b) * c + x % c;
}

int unbounded(int i, int j, int n) {
  if (i < 0 || j < 0)
    return 0;
  int flat = i * n + j;
  // CHECK-DAG: remarks.c:[[@LINE+1]]:{{.*}} remark: a division stays: removing it needs j < n
  return flat / n;
}

unsigned wraps(unsigned i, unsigned j, unsigned n) {
  if (j >= n)
    return 0;
  // CHECK-DAG: remarks.c:[[@LINE+1]]:{{.*}} remark: a division stays: removing it needs {{(i\*n|n\*i)}} + j not to wrap
  return (i * n + j) / n;
}

int unrelated(int x, int n) { return x / n + x % 7; }
