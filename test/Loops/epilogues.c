// What follows a finished sum may have side effects. They keep their order.
//
// RUN: clang -O0 %s -lm -o %t.stock && %t.stock > %t.expected
// RUN: %clang -O2 -g -fverify-intermediate-code -Rpass=chainfold-matmul -Rpass-missed=chainfold-matmul \
// RUN:   %s -lm -o %t 2>&1 | FileCheck %s --implicit-check-not=remark:
// RUN: %t | diff - %t.expected

#include <errno.h>
#include <math.h>
#include <stdio.h>

#define APART __attribute__((noinline))
#define LAYER(name, before, after)                                             \
  APART float name(int n, float *x, float *w, float *b, float *y) {            \
    float carried = 0;                                                         \
    for (int i = 0; i < n; i++)                                                \
      for (int j = 0; j < n; j++) {                                            \
        float s = before;                                                      \
        for (int l = 0; l < n; l++)                                            \
          s += x[i * n + l] * w[l * n + j];                                    \
        after;                                                                 \
      }                                                                        \
    return carried;                                                            \
  }
#define Y y[i * n + j]

enum { Most = 23, Room = Most * Most };
static float memory[4 * Room], history[8], table[16] = {1, 2, 3, 5, 8, 13};
static unsigned calls;

APART static float noted(float s) {
  history[calls++ % 8] += s;
  return s + calls % 3;
}

APART static float drawn(float *state) { return *state = *state * 0.5f + 1; }

APART static float meddles(float s) {
  memory[Room + 7] = s;
  return s;
}

// CHECK-DAG: :[[#@LINE+1]]:1: remark: wrote a kernel
LAYER(sigmoid, 0, Y = 1 / (1 + expf(-s - b[j])))
// The last error is one of the domain, or of the range.
// CHECK-DAG: :[[#@LINE+1]]:1: remark: wrote a kernel
LAYER(errors, b[j], Y = s > 0 ? expf(200 * s) : logf(s) != 0)
// CHECK-DAG: :[[#@LINE+1]]:1: remark: wrote a kernel
LAYER(counted, 0, Y = noted(s))
// CHECK-DAG: :[[#@LINE+1]]:1: remark: wrote a kernel
LAYER(noisy, 0, Y = s * drawn(b))
// CHECK-DAG: :[[#@LINE+1]]:1: remark: wrote a kernel
LAYER(smoothed, 0, Y = carried = carried * 0.5f + s)
// CHECK-DAG: :[[#@LINE+1]]:1: remark: wrote a kernel
LAYER(lookedUp, 0, Y = table[(int)fminf(fabsf(s), 15)])
// CHECK-DAG: :[[#@LINE+1]]:1: remark: wrote a kernel
LAYER(greatest, 0, Y = s; if (s > b[i]) b[i] = s)
// Only the test at run time finds that this changes an operand.
// CHECK-DAG: :[[#@LINE+1]]:1: remark: wrote a kernel
LAYER(meddling, 0, Y = meddles(s))

// CHECK-DAG: :[[#@LINE+1]]:1: remark: loop nest is left as written
LAYER(fedBack, carried, Y = carried = sinf(s))
// CHECK-DAG: :[[#@LINE+1]]:1: remark: loop nest is left as written
LAYER(added, 0, Y += sinf(s))
// CHECK-DAG: :[[#@LINE+1]]:1: remark: loop nest is left as written
LAYER(overwrites, 0, x[i * n + j] = sinf(s))
// CHECK-DAG: :[[#@LINE+1]]:1: remark: {{.*}} may have side effects
LAYER(printed, 0, Y = s; if (i + j == 0) printf("%a\n", s))

APART float inMemory(int n, float *x, float *w, float *b, float *y) {
  // CHECK-DAG: :[[#@LINE+1]]:3: remark: wrote a kernel
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      Y = b[j];
      for (int l = 0; l < n; l++)
        Y += x[i * n + l] * w[l * n + j];
      Y = sinf(Y);
    }
  return 0;
}

// One layer takes another's result.
APART float twoLayers(int n, float *x, float *w, float *b, float *y) {
  // CHECK-DAG: :[[#@LINE+1]]:3: remark: wrote a kernel
  for (int j = 0; j < n; j++) {
    float s = 0;
    for (int l = 0; l < n; l++)
      s += x[l] * w[j * n + l];
    b[j] = expf(s);
  }
  // CHECK-DAG: :[[#@LINE+1]]:3: remark: wrote a kernel
  for (int j = 0; j < n; j++) {
    y[j] = 1;
    for (int l = 0; l < n; l++)
      y[j] += b[l] * w[j * n + l];
    y[j] = sinf(y[j]);
  }
  return 0;
}

int main(void) {
  float (*layers[])(int, float *, float *, float *, float *) = {
      sigmoid,  errors,  counted, noisy,      smoothed, lookedUp, greatest,
      meddling, fedBack, added,   overwrites, printed,  inMemory, twoLayers};
  // The bias and the result: apart, on an operand, and on each other.
  int places[][2] = {{2 * Room, 3 * Room},
                     {2 * Room, 5},
                     {9, 3 * Room},
                     {Room + 3, 3 * Room},
                     {3 * Room + 2, 3 * Room}};
  for (unsigned which = 0; which < sizeof layers / sizeof *layers; which++)
    for (int place = 0; place < 5; place++)
      for (int n = 0; n <= Most; n += 1 + n) {
        for (int e = 0; e < 4 * Room; e++)
          memory[e] = (e * 37 % 101 - 50) / 197.0f;
        errno = 0;
        double total =
            layers[which](n == 15 ? Most : n, memory, memory + Room,
                          memory + places[place][0], memory + places[place][1]);
        for (int e = 0; e < 4 * Room; e++)
          total = total * 0.999 + (isfinite(memory[e]) ? memory[e] : 3);
        printf("%u %d %d: %a %d %u %a\n", which, place, n, total, errno, calls,
               history[3]);
      }
}
