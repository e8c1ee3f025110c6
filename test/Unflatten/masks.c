// A mask is found on whichever side of a sum the counter is, and of a pointer.
// RUN: %clang -O2 -Rpass=chainfold-unflatten -c %s -o /dev/null 2>&1 \
// RUN:   | FileCheck %s

#include <stddef.h>

void ring(float *restrict out, const float *x, unsigned n, unsigned head) {
  // CHECK-DAG: [[@LINE+1]]:3: remark: took 1 extent out of the loop by splitting
  for (unsigned i = 0; i < n; ++i)
    out[i] += x[(head + i) & 1023];
}

void backwards(float *restrict out, const float *x, size_t n) {
  // CHECK-DAG: [[@LINE+1]]:3: remark: took 1 extent out of the loop by splitting
  for (size_t i = 0; i < n; ++i)
    out[i] += x[(n - 1 - i) % 64];
}

void pointer(float *begin, float *end, const float *restrict x) {
  // CHECK-DAG: [[@LINE+1]]:3: remark: took 1 extent out of the loop by splitting
  for (float *p = begin; p != end; ++p)
    *p += x[(size_t)(p - begin) % 64];
}
