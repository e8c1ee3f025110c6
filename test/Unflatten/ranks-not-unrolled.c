// A loop over the rank that may not be unrolled gets no copies.
// RUN: %clang -O2 -fno-unroll-loops -Rpass=chainfold-unflatten -c %s \
// RUN:   -o /dev/null 2>&1 | FileCheck --allow-empty %s
// RUN: %clang -O1 -Rpass=chainfold-unflatten -c %s -o /dev/null 2>&1 \
// RUN:   | FileCheck --allow-empty %s
// CHECK-NOT: copied the loop

#include <stddef.h>

void gather(float *restrict out, const float *x, size_t total, int rank,
            const size_t *extent, const size_t *stride) {
  for (size_t i = 0; i < total; ++i) {
    size_t rest = i, offset = 0;
    for (int d = rank - 1; d >= 0; rest /= extent[d--])
      offset += rest % extent[d] * stride[d];
    out[i] = x[offset];
  }
}
