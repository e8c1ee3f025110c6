// The back end sees that a prepared divisor's multiplier has 32 bits.
// REQUIRES: x86_64
// RUN: %clang -O2 -mavx2 -S %s -o - | FileCheck %s --implicit-check-not=vpmovsxdq
// CHECK: vpmuldq

void scale_down(int *restrict out, const int *in, int count, int by) {
  for (int i = 0; i < count; ++i)
    out[i] = in[i] / by;
}
