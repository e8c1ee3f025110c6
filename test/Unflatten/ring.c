// A small function calls the split copy of a ring, and only for a long loop
// that wraps.
// RUN: %clang -O2 -S -emit-llvm %s -o - | FileCheck %s
// RUN: %clang -O2 -g -fverify-intermediate-code %s -o %t && %t

// CHECK-LABEL: define {{.*}} @put(
// CHECK-NOT: memcpy
// CHECK: call {{.*}} @put.extracted(
// CHECK-NOT: memcpy
// CHECK: define internal {{.*}} @put.extracted(
__attribute__((noinline)) void put(short *restrict ring, unsigned head,
                                   const short *in, int n) {
  for (int i = 0; i < n; ++i)
    ring[(head + i) & 511] = in[i];
}

int main(void) {
  static short ring[512], in[1200];
  for (int i = 0; i < 1200; ++i)
    in[i] = i;
  for (unsigned head = -700; head != 700; head += 7)
    for (int n = 0; n < 1200; n += 31) {
      put(ring, head, in, n);
      for (volatile int i = n < 512 ? 0 : n - 512; i < n; ++i)
        if (ring[(head + i) & 511] != i)
          return 1;
    }
}
