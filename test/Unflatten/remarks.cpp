// RUN: %clangxx -O2 -S -emit-llvm %s -o %t -Rpass=chainfold-unflatten -Rpass-analysis=chainfold-unflatten \
// RUN:   -Rpass-missed=chainfold-unflatten 2>&1 | FileCheck %s
// RUN: %clangxx -O2 -g -S -emit-llvm %s -o - | opt -passes=strip,strip-dead-prototypes -S \
// RUN:   | grep '^  ' | sed 's/[!#][0-9]*//g' > %t.debug
// RUN: %clangxx -O2 -S -emit-llvm %s -o - | opt -passes=strip,strip-dead-prototypes -S \
// RUN:   | grep '^  ' | sed 's/[!#][0-9]*//g' | diff - %t.debug

#include <cstdlib>

void bias(float *out, const float *x, size_t total, size_t plane,
          size_t channels) {
  // CHECK: [[@LINE+1]]:3: remark: took 2 extents out of the loop by splitting it into runs, or
  for (size_t i = 0; i < total; ++i)
    out[i] += x[i / plane % channels];
}

void colours(float *out, const float *gain, int total) {
  // CHECK: [[@LINE+1]]:3: remark: took 1 extent out of the loop by splitting it into runs [
  for (int i = 0; i < total; ++i)
    out[i] *= gain[i % 3];
}

void pointers(float *begin, float *end, const float *x, long n) {
  // CHECK: [[@LINE+1]]:3: remark: took 1 extent
  for (float *p = begin; p != end; ++p)
    *p += x[(p - begin) % n];
}

int search(const int *x, int total, int n, int pitch) {
  // CHECK: [[@LINE+1]]:3: remark: {{.*}} counters; not split because it can exit early
  for (int i = 0; i < total; ++i)
    if (x[i / n * pitch + i % n] == 0)
      return i;
  return -1;
}

void strided(float *out, int total, int step, int n) {
  // CHECK: [[@LINE+1]]:3: remark: {{.*}} counters; not split because its step is large or unknown
  for (int i = 0; i < total; i += step)
    out[i % n] += 1;
}

void pool(float *out, const float *x, int total, int n, int window) {
  // CHECK: [[@LINE+1]]:3: remark: {{.*}} counters; not split because it holds another loop
  for (int i = 0; i < total; ++i)
    for (int k = 0; k < window; ++k)
      out[i] += x[(i / n + k) * total + i % n];
}

void pack(float *out, const float *x, size_t rows, size_t cols, size_t pitch) {
  for (size_t r = 0; r < rows; ++r)
    // CHECK: [[@LINE+1]]:5: remark: tested 1 fact about extents before the loop
    for (size_t c = 0; c < cols; ++c)
      out[r * cols + c] =
          x[(r * cols + c) / cols * pitch + (r * cols + c) % cols];
}

size_t probe(const size_t *table, size_t size, size_t hash) {
  // CHECK: [[@LINE+1]]:3: remark: loop keeps its divisions: it may be a hash probe
  for (size_t i = 0; i < size; ++i)
    if (table[(hash + i) % size] == hash)
      return i;
  return size;
}

void reloaded(int *out, const volatile int *n, int total) {
  // CHECK: [[@LINE+1]]:3: remark: {{.*}}: a divisor is computed or reloaded in each iteration
  for (int i = 0; i < total; ++i)
    out[i] = i % *n;
}

void library(int *out, int n, int total) {
  // CHECK: [[@LINE+1]]:3: remark: took 1 extent out of the loop by splitting
  for (int i = 0; i < total; ++i)
    out[i] = std::div(i, n).rem;
}

void masked(int *out, int total) {
  // CHECK: [[@LINE+1]]:3: remark: {{.*}}: its extents are constant, and runs would not vectorise
  for (int i = 0; i < total; ++i)
    out[i] = i & 255;
}
