// REQUIRES: x86_64
// RUN: %clang -O2 -g -fenable-matrix -S -emit-llvm %s -o - | FileCheck %s

#include <xmmintrin.h>

// CHECK-LABEL: @scale_columns(
// CHECK-NOT: shufflevector
// CHECK-COUNT-4: fmul <4 x float> {{.*}}!dbg
// CHECK-NOT: shufflevector
// CHECK: ret void
void scale_columns(__m128 *m) {
  __m128 a = m[0], b = m[1], c = m[2], d = m[3];
  _MM_TRANSPOSE4_PS(a, b, c, d);
  a *= 2, b *= 3, c *= 5, d *= 7;
  _MM_TRANSPOSE4_PS(a, b, c, d);
  m[0] = a, m[1] = b, m[2] = c, m[3] = d;
}

typedef float Wide __attribute__((matrix_type(3, 5)));

// CHECK-LABEL: @read_back(
// CHECK-NOT: load float
// CHECK: ret float
float read_back(Wide m, float *buffer) {
  __builtin_matrix_column_major_store(__builtin_matrix_transpose(m), buffer, 8);
  return __builtin_matrix_column_major_load(buffer, 5, 3, 8)[4][1];
}
