// Prints "name checksum nanoseconds" for a task that returns a number.
#pragma once
#include <algorithm>
#include <chrono>
#include <cstdio>

// Out of line, so that a change in one task does not move the next one's stack.
template <class Task>
[[gnu::noinline]] void report(const char *name, Task task) {
  double checksum = 0, best = 1e300;
  for (int round = 0; round < 20; round++) {
    auto start = std::chrono::steady_clock::now();
    checksum = task();
    std::chrono::duration<double, std::nano> took =
        std::chrono::steady_clock::now() - start;
    best = std::min(best, took.count());
  }
  std::printf("%s %a %.0f\n", name, checksum, best);
}

// A number from 0 to 1 that the compiler cannot know.
inline double sample(unsigned index) {
  static volatile unsigned seed = 2654435761u;
  return (index * index * seed >> 8) / 16777216.0;
}
