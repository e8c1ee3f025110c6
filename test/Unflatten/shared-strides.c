// The loads of a vectorised or unrolled run share one pointer and its strides.
// REQUIRES: x86_64
// RUN: %clang -O3 -S -emit-llvm %s -o - | FileCheck %s
// RUN: %clang -O3 %s -o %t && %t
// RUN: %clang -O2 -fno-vectorize %s -o %t && %t

// CHECK-LABEL: @gather(
// CHECK: [[FIRST:%.*]] = freeze ptr
// CHECK: load float, ptr [[FIRST]]
// CHECK: getelementptr i8, ptr [[FIRST]], i64 %
__attribute__((noinline)) void gather(float *restrict out, const float *x,
                                      long total, long n, long stride) {
  for (long i = 0; i < total; ++i)
    out[i] = x[i % n * stride + i / n];
}

int main(void) {
  enum { MIDDLE = 2000, TOTAL = 150 };
  static float x[2 * MIDDLE], out[TOTAL];
  for (int i = 0; i < 2 * MIDDLE; ++i)
    x[i] = i;
  for (long n = 1; n < 70; ++n)
    for (long stride = -9; stride < 10; ++stride) {
      gather(out, x + MIDDLE, TOTAL, n, stride);
      for (volatile long i = 0; i < TOTAL; ++i)
        if ((long)out[i] != MIDDLE + i % n * stride + i / n)
          return 1;
    }
}
