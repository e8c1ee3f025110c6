// Each loop's whole and partial runs vectorise, with consecutive accesses only.
// REQUIRES: x86_64
// RUN: %clang -O2 -fopenmp-simd -mavx512f -S -emit-llvm %s -o - \
// RUN:   | FileCheck %s --implicit-check-not=@llvm.masked.scatter

// CHECK-LABEL: @wrapping_subscripts(
// CHECK: load <16 x float>
void wrapping_subscripts(float *restrict out, const float *x, unsigned total,
                         unsigned n, unsigned pitch) {
  for (unsigned i = 0; i < total; ++i)
    out[i / n * pitch + i % n] = 2 * x[i];
}

// CHECK-LABEL: @constant_pitch(
// CHECK: load <16 x float>
void constant_pitch(float *restrict out, const float *x, int total) {
  for (int i = 0; i < total; ++i)
    out[i] = 2 * x[i / 32 * 34 + i % 32];
}

// CHECK-LABEL: @constant_channels(
// CHECK: shufflevector <16 x float> {{.*}} zeroinitializer
void constant_channels(float *restrict out, const float *x, int total) {
  for (int i = 0; i < total; ++i)
    out[i] = x[i / 50 % 3];
}

static long floor_div(long x, long n) {
  long q = x / n;
  return q * n != x && (x < 0) != (n < 0) ? q - 1 : q;
}

static long floor_mod(long x, long n) {
  long r = x % n;
  return r < 0 ? r + n : r;
}

// CHECK-LABEL: @floored(
// CHECK: store <16 x float>
void floored(float *restrict out, const float *x, long begin, long end, long b,
             long c, long p) {
  for (long i = begin; i < end; ++i)
    out[(floor_div(i, b * c) * p + floor_mod(i, b * c) / c) * p +
        floor_mod(i, c)] = 2 * x[i];
}

// CHECK-LABEL: @backwards(
// CHECK: store <16 x float>
void backwards(float *restrict out, const float *x, int total, int n) {
  for (int i = total - 1; i >= 0; --i)
    out[i] = x[i / n];
}
