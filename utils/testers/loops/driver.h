// Runs one case of fuzz_loops.py on many sizes and placements, and prints a
// hash of all the memory that it could reach.
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/// out = a*b, or (a*b)*c, with a of m x k, b of k x n and c of n x p.
template <class T> struct Call {
  T *a, *b, *c, *out;
  int m, k, n, p, pad, flag;
  T alpha, beta;
};

/// A size of zero is chosen at run time, from `least` up.
struct Shape {
  int m, k, n, p, least;
};

static unsigned state = 1;

static int below(int limit) {
  state = state * 1664525u + 1013904223u;
  return (int)((state >> 8) % limit);
}

template <class T>
__attribute__((optnone, noinline)) void
drive(int index, void (*function)(Call<T> *), Shape shape, bool whole) {
  enum { Side = 24, Room = Side * Side, Total = 6 * Room };
  static T memory[Total];
  for (int round = 0; round < 12; round++) {
    for (T &element : memory)
      element = whole ? (T)(below(7) - 3) : (T)(below(2001) - 1000) / (T)997;
    int most = round % 3 ? Side - 3 : 4;
    auto size = [&](int fixed) {
      return fixed ? fixed : shape.least + below(most - shape.least + 1);
    };
    Call<T> call = {memory + Room, memory + 2 * Room, memory + 3 * Room,
                    memory + 5 * Room};
    call.m = size(shape.m), call.k = size(shape.k);
    call.n = size(shape.n), call.p = size(shape.p);
    call.pad = below(3), call.flag = below(2);
    call.alpha = (T)(below(4) - 1), call.beta = (T)(below(4) - 1);
    bool overlaps = round >= 7;
    if (overlaps) {
      T *inputs[] = {call.a, call.b, call.c};
      int shifts[] = {0, call.m * call.k - 1, call.k * call.n - 1,
                      1 - call.m * call.n, below(2 * Room) - Room};
      call.out = inputs[below(3)] + shifts[below(5)];
    }
    long thrown = 0;
    try {
      function(&call);
    } catch (long index) {
      thrown = index;
    }

    // A result that feeds back into itself may outgrow the whole numbers.
    bool exact = true;
    uint64_t hash = thrown;
    for (T element : memory) {
      double value = (double)element, limit = sizeof(T) > 4 ? 1e6 : 500;
      if (!overlaps)
        limit *= sizeof(T) > 4 ? 1e6 : 1e4;
      uint64_t bits = 0;
      memcpy(&bits, &value, sizeof value);
      bool tame =
          (bits >> 52 & 2047) != 2047 && value < limit && -value < limit;
      exact &= tame || (!overlaps && !whole) || (T)-1 > 0;
      hash = hash * 31 + (hash >> 40) + (whole && !(bits << 1) ? 0 : bits);
    }
    printf("case%d round %d %s %llx\n", index, round, exact ? "is" : "inexact",
           (unsigned long long)hash);
  }
}
