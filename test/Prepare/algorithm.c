// A function with many copying loops is not spread to its callers.
// RUN: %clang -O2 -S -emit-llvm %s -o - | FileCheck %s

#include <stdlib.h>

#define EACH for (int i = 1; i < n; i++)

void filter(int kind, int n, const char *in, char *out) {
  EACH
    out[i] = in[i];
  if (kind & 1)
    EACH
      out[i] = (char)(in[i] - in[i - 1]);
  if (kind & 2)
    EACH
      out[i] = (char)(in[i] - in[i + n]);
  if (kind & 4)
    EACH
      out[i] = (char)(in[i] + in[i + 2 * n]);
  if (kind & 8)
    EACH
      out[i] = (char)(in[i] ^ in[i + 3 * n]);
  if (kind & 16)
    EACH
      out[i] = (char)(in[i] & in[i + 4 * n]);
  if (kind & 32)
    EACH
      out[i] = (char)(in[i] | in[i + 5 * n]);
}

// CHECK-LABEL: @twice(
// CHECK-COUNT-2: call {{.*}}@filter(
void twice(int first, int second, int n, const char *in, char *out) {
  char *row = calloc(6, n);
  filter(first, n, in, row);
  filter(second, n, row, out);
  free(row);
}
