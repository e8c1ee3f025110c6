// The code generator leaves a carried value at the end of its product.
// REQUIRES: llvm-22, x86_64
// RUN: %clang -O2 -S %s -o - | FileCheck %s

// CHECK: rol{{.*}} $5, [[STATE:%[a-z0-9]+]]
// CHECK-NOT: imul{{.*}}[[STATE]]{{.*}}
// CHECK: imul{{.*}}[[STATE]]
// CHECK-NOT: imul
// CHECK: jne
unsigned hash(const unsigned *words, int count) {
  unsigned state = 1;
#pragma clang loop unroll(disable)
  for (int i = 0; i < count; i++) {
    unsigned x = words[i];
    state = (state << 5 | state >> 27) * x * (x >> 3) * (x >> 7);
  }
  return state;
}
