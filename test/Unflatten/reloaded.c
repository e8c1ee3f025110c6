// Stores may change the extents. The tensor's header is put at every place in
// and around the output, and results must be those of a build without the plugin.
// RUN: %clang -O2 -Rpass=chainfold-unflatten -Rpass-analysis=chainfold-unflatten -Rpass-missed=chainfold-unflatten %s -o %t 2>&1 | FileCheck %s
// RUN: clang -O0 %s -o %t.stock
// RUN: %t > %t.out
// RUN: %t.stock | diff - %t.out

#include <stdio.h>

typedef struct {
  int rows, columns;
} Shape;
#define KERNEL __attribute__((noinline)) void

KERNEL bound(const Shape *s, const int *in, int *out) {
  // CHECK: [[@LINE+1]]:3: remark: loaded extents once
  for (int i = 0; i < s->rows * s->columns; ++i)
    out[i] = in[i % s->columns];
}

KERNEL transpose(const Shape *s, const int *in, int *out) {
  // CHECK: [[@LINE+1]]:3: remark: loaded extents once
  for (int i = 0, n = s->rows * s->columns; i < n; ++i)
    out[i % s->columns * s->rows + i / s->columns] = in[i];
}

KERNEL backwards(const Shape *s, const int *in, int *out) {
  // CHECK: [[@LINE+1]]:3: remark: loaded extents once
  for (long i = s->rows * s->columns - 1; i >= 0; --i) {
    out[i] = in[i / (s->columns / s->rows + 8)];
    out[i + 1] = in[i];
  }
}

// The loop starts with an extent that is no longer the one in memory.
KERNEL changed(const Shape *s, const int *in, int *out) {
  int columns = s->columns;
  out[20] = 5;
  // CHECK: [[@LINE+1]]:3: remark: loaded extents once
  for (int i = 0; i < 40 && columns; ++i) {
    out[i] = in[i % columns];
    columns = s->columns;
  }
}

KERNEL scatter(const Shape *s, const int *in, int *out) {
  // CHECK: [[@LINE+1]]:3: remark: {{.*}}: a store may change an extent, and its range is unknown
  for (int i = 0, n = s->rows * s->columns; i < n; ++i)
    out[in[i]] = in[i % s->columns];
}

int main(void) {
  void (*const kernels[])(const Shape *, const int *, int *) = {
      bound, transpose, backwards, changed, scatter};
  int in[400], memory[400];
  for (int i = 0; i < 400; ++i)
    in[i] = 1 + i * 7 % 11;
  for (int k = 0; k < 5; ++k)
    for (int columns = 0; columns < 12; ++columns) {
      unsigned hash = 0;
      for (int place = 0; place < 60; ++place) {
        for (int i = 0; i < 400; ++i)
          memory[i] = 1;
        Shape *s = (Shape *)&memory[place];
        *s = (Shape){4, columns};
        kernels[k](s, in, memory + 5);
        for (int i = 0; i < 400; ++i)
          hash = hash * 31 + memory[i];
      }
      printf("%u\n", hash);
    }
}
