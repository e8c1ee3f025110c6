// Loops over short columns give the same bits, however their arrays overlap.
// REQUIRES: avx2
// DEFINE: %{flags} = -fenable-matrix -march=x86-64-v3 %s
// DEFINE: %{compare} = clang -O0 %{flags} -o %t && %t > %t.expected \
// DEFINE:   && %clang -O2 -g -Rpass=chainfold-kernels %{flags} -o %t 2> %t.remarks \
// DEFINE:   && %t | diff %t.expected -
// RUN: %{compare}
// RUN: FileCheck %s < %t.remarks
// RUN: grep "iterations into" %t.remarks | count 5
// REDEFINE: %{flags} = -fenable-matrix -march=native %s
// RUN: %{compare}
// REDEFINE: %{flags} = -fenable-matrix -march=x86-64-v3 -fmatrix-memory-layout=row-major %s
// RUN: %if llvm-22 %{ %{compare} %}

#include <stdio.h>

#define MATRIX(rows, columns) __attribute__((matrix_type(rows, columns)))
typedef float mat4 MATRIX(4, 4);
typedef float vec4 MATRIX(4, 1);
typedef float row4 MATRIX(1, 4);
typedef float vec2 MATRIX(2, 1);
typedef float vec3 MATRIX(3, 1);
typedef float mat3 MATRIX(3, 3);
typedef float wide MATRIX(2, 4);

static _Alignas(64) float given[32], memory[1024];
#define LOOP(name, In, Out)                                                    \
  __attribute__((noinline)) static void name##_(In *in, Out *out, int count);  \
  static void name(void *in, void *out, int count) {                           \
    name##_(in, out, count);                                                   \
  }                                                                            \
  static void name##_(In *in, Out *out, int count)

LOOP (affine, vec4, vec4) {
  mat4 A = *(mat4 *)given;
  vec4 t = *(vec4 *)(given + 16);
  for (int i = 0; i < count; i++)
    // CHECK-DAG: :[[@LINE+1]]:{{.*}}packed 2 iterations into one product
    out[i] = A * (A * in[i]) * 0.5f + t;
}

LOOP (rows, row4, row4) {
  mat4 A = *(mat4 *)given;
  for (row4 *end = in + count; in != end; in++)
    // CHECK-DAG: :[[@LINE+1]]:{{.*}}packed 2 iterations into one product
    *out++ = *in * A;
}

LOOP (there_and_back, vec4, vec2) {
  wide A = *(wide *)given;
  for (int i = 0; i < count; i++)
    // CHECK-DAG: :[[@LINE+1]]:{{.*}}packed 4 iterations into one product
    out[i] = A * in[i];
  for (int i = 1; i < count; i++)
    // CHECK-DAG: :[[@LINE+1]]:{{.*}}packed 4 iterations into one product
    in[i] = __builtin_matrix_transpose(A) * out[i] - in[i];
}

LOOP (sliced, vec4, float) {
  mat4 A = *(mat4 *)given;
  for (long i = 0; i < count; i++) {
    // CHECK-DAG: :[[@LINE+1]]:{{.*}}packed 2 iterations into one product
    vec4 y = A * in[i];
    for (int j = 0; j < 4; j++)
      out[4 * i + j] = y[j][0];
  }
}

// These pay only with AVX-512.
LOOP (odd, vec3, vec3) {
  mat3 A = *(mat3 *)given;
  for (int i = 0; i < count; i++)
    out[i] = A * in[i];
}

LOOP (partly_stored, vec4, float) {
  mat4 A = *(mat4 *)given;
  for (long i = 0; i < count; i++)
    out[4 * i + 1] = (A * in[i])[1][0];
}

LOOP (carried, vec4, vec4) {
  mat4 A = *(mat4 *)given;
  vec4 sum = *(vec4 *)given;
  for (int i = 0; i < count; i++)
    out[i] = sum += A * in[i];
}

LOOP (strided, vec4, vec4) {
  mat4 A = *(mat4 *)given;
  for (long i = 0; i < count; i++)
    out[i] = A * in[2 * i];
}

int main(void) {
  void (*const loops[])(void *, void *, int) = {affine,  rows,   there_and_back,
                                                sliced,  odd,    partly_stored,
                                                carried, strided};
  for (int i = 0; i < 32; i++)
    given[i] = (float)(i * 7 % 11 - 5) / 13;
  for (int loop = 0; loop < sizeof loops / sizeof *loops; loop++)
    for (int count = 0; count < 40; count += 1 + count / 4) {
      unsigned hash = 0;
      for (int shift = -170; shift <= 170; shift++) {
        for (int i = 0; i < 1024; i++)
          memory[i] = (float)(i * 37 % 101 - 50) / 97;
        loops[loop](memory + 256, memory + 256 + shift, count);
        for (int i = 0; i < 1024; i++)
          hash = hash * 31 + ((unsigned char *)memory)[4 * i];
      }
      printf("%d %d %x\n", loop, count, hash);
    }
}
