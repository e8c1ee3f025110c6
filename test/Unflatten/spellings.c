// Flat loops in other spellings. Each is vectorised, and computes what it does
// without the plugin.
// RUN: %clang -O2 -fverify-intermediate-code %s -o %t 2>&1 \
// RUN:   -Rpass='chainfold-unflatten|loop-vectorize' | FileCheck %s
// RUN: clang %s -o %t.stock && diff <(%t) <(%t.stock)

#include <stddef.h>
#include <stdio.h>

typedef struct {
  int rank;
  size_t extent[8];
} Shape;

#define KERNEL(name)                                                           \
  __attribute__((noinline)) void name(const Shape *s, size_t a, size_t b,      \
                                      size_t c, float *restrict out)

KERNEL(rank_at_run_time) {
  // CHECK-DAG: [[@LINE+2]]:3: remark: copied the loop for each rank up to 5
  // CHECK-DAG: [[@LINE+1]]:3: remark: vectorized loop
  for (size_t i = 0; i < a * b * c; ++i) {
    size_t at[8], rest = i, flat = 0;
    for (int d = s->rank - 1; d > 0; --d) {
      at[d] = rest % s->extent[d];
      rest /= s->extent[d];
    }
    at[0] = rest;
    for (int d = 0; d < s->rank; ++d)
      flat = flat * s->extent[d] + at[d];
    out[flat] += 1;
  }
}

KERNEL(subtracted_digits) {
  // CHECK-DAG: [[@LINE+2]]:3: remark: took 2 extents out of the loop by splitting
  // CHECK-DAG: [[@LINE+1]]:3: remark: vectorized loop
  for (size_t i = 0; i < 2 * a * b * c; ++i) {
    size_t n = i / (a * b * c), rest = i - n * c * a * b;
    out[i] += (int)(n + rest / c * 3);
  }
}

KERNEL(quotient_of_quotient) {
  // CHECK-DAG: [[@LINE+2]]:3: remark: took 2 extents out of the loop by splitting
  // CHECK-DAG: [[@LINE+1]]:3: remark: vectorized loop
  for (size_t i = 0; i < 2 * a * b * c; ++i)
    out[i] += (int)(i / c / b % a);
}

KERNEL(counted_exit) {
  for (size_t block = 0; block < 4; ++block)
    // CHECK-DAG: [[@LINE+2]]:5: remark: took 1 extent out of the loop by splitting
    // CHECK-DAG: [[@LINE+1]]:5: remark: vectorized loop
    for (size_t i = block * 100; i != block * 100 + 100 + a; ++i) {
      out[i] += (int)(i / c);
      if (i >= a * b * c)
        break;
      out[i] *= 2;
    }
}

KERNEL(transposed_twice) {
  // CHECK-DAG: [[@LINE+2]]:3: remark: tested {{.*}} about extents
  // CHECK-DAG: [[@LINE+1]]:3: remark: vectorized loop
  for (size_t i = 0; i < a * c; ++i) {
    size_t t = i % c * a + i / c;
    out[t % a * c + t / a] += 1;
  }
}

KERNEL(computed_rows) {
  for (size_t r = 0; r < a * b; ++r)
    // CHECK-DAG: [[@LINE+1]]:5: remark: tested {{.*}} about extents
    for (size_t k = 0; k < c; ++k)
      out[(r * c + k) / c * 32 + (r * c + k) % c] += 1;
}

int main(void) {
  void (*kernels[])(const Shape *, size_t, size_t, size_t, float *) = {
      rank_at_run_time, subtracted_digits, quotient_of_quotient,
      counted_exit,     transposed_twice,  computed_rows};
  for (size_t k = 0; k < sizeof kernels / sizeof *kernels; ++k)
    for (int rank = 0; rank <= 7; ++rank)
      for (size_t c = 1; c < 30; c += 7) {
        Shape s = {rank, {2, 3, 1, c, 2, 5, 3}};
        float out[2048] = {0};
        kernels[k](&s, 1 + rank, 4, c, out);
        unsigned hash = 0;
        for (int i = 0; i < 2048; ++i)
          hash = hash * 31 + (unsigned)out[i];
        printf("%u\n", hash);
      }
}
