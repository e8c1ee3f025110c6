// A helper that only copies is inlined where it is known which of its loops
// run.
// RUN: %clang -O2 -mllvm -inline-threshold=0 -S -emit-llvm %s -o - \
// RUN:   | FileCheck %s
// RUN: %clang -O2 -mllvm -inline-threshold=0 -Rpass=chainfold-matmul -c %s \
// RUN:   -o /dev/null 2>&1 | FileCheck %s --check-prefix=REMARK

#include <stdlib.h>

#define EACH for (int i = 1; i < n; i++)

void turn(int way, int n, const float *in, float *out) {
  if (way == 0)
    EACH
      out[i] = in[i] * 2;
  else if (way & 1)
    EACH
      out[i] = in[n - i];
  else
    EACH
      out[i] = -in[i];
}

void stages(int n, const float *in, float *out) {
  EACH
    out[i] = in[i];
  EACH
    out[i] += 1;
  EACH
    out[i] *= 3;
}

// CHECK-LABEL: @undecided(
// CHECK-COUNT-2: call {{.*}}@turn(
void undecided(int first, int second, int n, const float *in, float *out) {
  float *row = malloc(sizeof(float) * n);
  turn(first, n, in, row);
  turn(second, n, row, out);
  free(row);
}

// CHECK-LABEL: @chosen(
// CHECK-NOT: @turn(
void chosen(int n, const float *in, float *out) {
  float *row = malloc(sizeof(float) * n);
  turn(1, n, in, row);
  // REMARK: c:[[@LINE+1]]:3: remark: computed 2 steps as 1
  turn(2, n, row, out);
  free(row);
}

void straight(int n, const float *in, float *out) {
  float *row = malloc(sizeof(float) * n);
  stages(n, in, row);
  // REMARK: c:[[@LINE+1]]:3: remark: computed 4 steps as 1
  turn(1, n, row, out);
  free(row);
}
