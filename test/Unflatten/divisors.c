// Prepared divisors at full width, around every power of two.
// RUN: %clang -O2 -Rpass=chainfold-unflatten %s -o %t 2>&1 | FileCheck %s
// RUN: %t
// RUN: %clang -O3 -march=native %s -o %t && %t
// CHECK-COUNT-4: remark: prepared the divisor

#include <stdint.h>

enum { Count = 64 * 8 };

#define CHECK_TYPE(T)                                                          \
  __attribute__((noinline)) void divide_##T(T *restrict q, T *restrict r,      \
                                            const T *x, int n, T d) {          \
    for (int i = 0; i < n; ++i)                                                \
      q[i] = x[i] / d, r[i] = x[i] % d;                                        \
  }                                                                            \
  __attribute__((optnone)) int fails_##T(const uint64_t *edges) {              \
    T x[Count], q[Count], r[Count];                                            \
    divide_##T(q, r, x, 0, 0);                                                 \
    for (int k = 0; k < Count; ++k) {                                          \
      T d = (T)edges[k] ? edges[k] : 7, lowest = (T)1 << (8 * sizeof d - 1);   \
      for (int i = 0; i < Count; ++i)                                          \
        x[i] = d == (T) - 1 && (T)edges[i] == lowest ? 0 : edges[i];           \
      divide_##T(q, r, x, Count, d);                                           \
      for (int i = 0; i < Count; ++i)                                          \
        if (q[i] != x[i] / d || r[i] != x[i] % d)                              \
          return 1;                                                            \
    }                                                                          \
    return 0;                                                                  \
  }

CHECK_TYPE(int32_t)
CHECK_TYPE(uint32_t)
CHECK_TYPE(int64_t)
CHECK_TYPE(uint64_t)

int main(void) {
  uint64_t edges[Count], state = 1;
  for (int i = 0; i < Count; ++i) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    uint64_t size = i % 4 == 3 ? state >> i / 8 : (1ull << i / 8) + i % 4 - 1;
    edges[i] = i & 4 ? -size : size;
  }
  return fails_int32_t(edges) || fails_uint32_t(edges) ||
         fails_int64_t(edges) || fails_uint64_t(edges);
}
