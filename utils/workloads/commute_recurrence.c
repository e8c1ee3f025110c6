// FLAGS:
// A hash whose running value is written first in a product, so that each step
// waits for three multiplications when one would do.
#include "harness.h"

enum { COUNT = 4096 };

KERNEL unsigned hash(const unsigned *words, int count) {
  unsigned state = 1;
  for (int i = 0; i < count; i++) {
    unsigned x = words[i] | 1, u = x >> 3 | 1, v = x >> 7 | 1;
#ifdef BY_HAND
    unsigned factor = x * u * v;
    __asm__("" : "+r"(factor)); // Or the compiler undoes the grouping.
    state = (state << 5 | state >> 27) * factor;
#else
    state = (state << 5 | state >> 27) * x * u * v;
#endif
  }
  return state;
}

int main(void) {
  static unsigned words[COUNT];
  unsigned seed = 1, result = 0;
  for (int i = 0; i < COUNT; i++)
    words[i] = (unsigned)(next_value(&seed) * 1e9);
  int count = at_run_time(COUNT);
  MEASURE(100, result = hash(words, count), result);
}
