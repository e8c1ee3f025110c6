// Three 64x64 factors are a few loops. Unrolled, they are over a megabyte.
// RUN: %clang --target=x86_64-linux-gnu -O3 -march=x86-64-v4 -ffast-math -fenable-matrix -c %s -o %t.o
// RUN: test $(wc -c < %t.o) -lt 20000
// RUN: %clang --target=i686-linux-gnu -Os -msse2 -fenable-matrix -c %s -o %t.o
// RUN: test $(wc -c < %t.o) -lt 20000
// RUN: %clang --target=aarch64_be-linux-gnu -O2 -fenable-matrix -c %s -o %t.o
// RUN: test $(wc -c < %t.o) -lt 20000

typedef double square __attribute__((matrix_type(64, 64)));
typedef int counts __attribute__((matrix_type(64, 64)));
typedef int few __attribute__((matrix_type(64, 2)));

void chain(const square *A, const square *B, const square *C, square *out) {
  *out = *A * *B * *C;
}

void reordered(const counts *A, const counts *B, const few *C, few *out) {
  *out = *A * *B * *C;
}
