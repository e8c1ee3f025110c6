// The index is divided by a table of strides, whose last entry may be 1.
// RUN: %clang -O2 -Rpass=chainfold-unflatten -Rpass-analysis=chainfold-unflatten \
// RUN:   -Rpass-missed=chainfold-unflatten %s -o %t 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not="keeps its divisions"
// RUN: clang -O0 %s -o %t.stock
// RUN: %t > %t.out
// RUN: %t.stock | diff - %t.out

#include <stdio.h>

__attribute__((noinline)) void peel(float *out, long total, const long *stride,
                                    const long *end) {
  // CHECK: [[@LINE+2]]:3: remark: copied the loop for each rank
  // CHECK: [[@LINE+1]]:3: remark: copied the loop for a last stride of 1
  for (long i = 0; i < total; ++i) {
    long rest = i, code = 0;
    for (unsigned long d = 0; d < end - stride; ++d) {
      code = code * 7 + rest / stride[d];
      rest %= stride[d];
    }
    out[i] = code;
  }
}

__attribute__((noinline)) void pick(float *out, long total, const long *stride,
                                    const long *extent) {
  // CHECK: [[@LINE+1]]:3: remark: copied the loop for a last stride of 1
  for (long i = 0; i < total; ++i)
    out[i] = i / stride[0] % extent[0] * 100 + i / stride[1] % extent[1];
}

int main(void) {
  float out[400];
  for (long last = 1; last < 4; ++last)
    for (long n = 1; n < 12; ++n)
      for (int rank = 0; rank < 4; ++rank) {
        const long stride[] = {5 * n * last, n * last, last}, extent[] = {5, n};
        peel(out, 200, stride + 3 - rank, stride + 3);
        pick(out + 200, 200, stride + 1, extent);
        unsigned hash = 0;
        for (int i = 0; i < 400; ++i)
          hash = hash * 31 + (unsigned)out[i];
        printf("%u\n", hash);
      }
}
