// A nest and its kernel return to the handler, and not from the interrupt.
//
// RUN: %clang --target=armv7a-linux-gnueabihf -w -O2 -S %s -o - | FileCheck %s \
// RUN:   --implicit-check-not='subs pc'

int a[256], b[256], c[256], d[256], n;

// CHECK-LABEL: handler:
// CHECK: subs pc
// CHECK: {{^chainfold.kernel.*:}}
#ifdef __arm__
__attribute__((interrupt))
#endif
void handler(void) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        for (int l = 0; l < n; l++)
          d[i * 16 + j] += a[i * 16 + k] * b[k * 16 + l] * c[l * 16 + j];
}
