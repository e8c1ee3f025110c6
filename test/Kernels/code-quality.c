// What reaches the backend after LLVM's own passes have seen a kernel.
// RUN: %clang --target=x86_64-linux-gnu -O2 -march=x86-64-v3 -fenable-matrix -S -emit-llvm %s -o - | FileCheck %s

#define MATRIX(rows, columns) __attribute__((matrix_type(rows, columns)))
typedef float mat4 MATRIX(4, 4);
typedef float square MATRIX(24, 24);
typedef float narrow MATRIX(3, 9);
typedef float wide MATRIX(9, 19);
typedef float flat MATRIX(3, 19);

// Two columns share each vector.
// CHECK-LABEL: @packed(
// CHECK-COUNT-8: fmul <8 x float>
// CHECK-NOT: fmul
void packed(const mat4 *A, const mat4 *B, mat4 *out) { *out = *A * *B; }

// LLVM computes only the vector that is read.
// CHECK-LABEL: @one_element(
// CHECK-NOT: br
// CHECK: ret float
float one_element(const mat4 *A, const mat4 *B) { return (*A * *B)[1][2]; }

// The loop passes an address, and alternates between two buffers.
// CHECK-LABEL: @power(
// CHECK-NOT: <576 x float>
// CHECK: phi ptr
// CHECK-NOT: <576 x float>
// CHECK: ret void
void power(const square *A, square *out, int count) {
  square product = A[0];
  for (int i = 1; i < count; i++)
    product = product * A[i];
  *out = product;
}

// The detour for an overlapping output stays one buffer with one copy.
// CHECK-LABEL: @may_overlap(
// CHECK: select i1
// CHECK-NOT: select i1
// CHECK: @llvm.memcpy
// CHECK-NOT: @llvm.memcpy
// CHECK: ret void
void may_overlap(const narrow *A, const wide *B, flat *out) { *out = *A * *B; }
