// Runs the stacks of copies that fuzz_copies.py writes. For each it prints a
// hash of the result, and the bytes that it allocated and that it wrote to the
// stack.

#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { ELEMENTS = 1 << 17, WATCHED = 4 << 20, PAINT = 0xa5 };

struct Case {
  void (*run)(int a, int b, int c, int d, const float *in, float *out);
  int a, b, c, d;
};
/// Ends with one that has no function.
extern const struct Case cases[];
/// Fortran forbids it.
extern const int may_overlap;

static size_t allocated;

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's own allocator.
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
// NOLINTEND(bugprone-reserved-identifier)

void *malloc(size_t bytes) {
  allocated += bytes;
  return __libc_malloc(bytes);
}

void *calloc(size_t count, size_t bytes) {
  allocated += count * bytes;
  return __libc_calloc(count, bytes);
}

/// Returns how many bytes below the caller's frame have changed since the last
/// call.
__attribute__((noinline)) static size_t repaint(void) {
  unsigned char below[WATCHED];
  __asm__ volatile("" : : "r"(below) : "memory");
  size_t changed = 0;
  for (size_t position = 0; position < WATCHED; position++)
    changed += below[position] != PAINT; // NOLINT(clang-analyzer-core.*)
  memset(below, PAINT, WATCHED);
  __asm__ volatile("" : : "r"(below) : "memory");
  return changed;
}

static uint64_t hash_of(uint64_t hash, const uint32_t *bits) {
  for (int position = 0; position < ELEMENTS; position++)
    hash = hash * 1000003 + bits[position];
  return hash;
}

int main(void) {
  static float in[ELEMENTS];
  static union {
    float real[ELEMENTS];
    uint32_t bits[ELEMENTS];
  } out;
  for (int position = 0; position < ELEMENTS; position++)
    in[position] = (float)position / 7;
  for (const struct Case *each = cases; each->run; each++) {
    // The first run binds the library's functions, which uses the stack.
    each->run(each->a, each->b, each->c, each->d, in, out.real);
    memset(&out, 0, sizeof out);
    allocated = 0;
    repaint();
    each->run(each->a, each->b, each->c, each->d, in, out.real);
    size_t stacked = repaint();
    size_t on_heap = allocated;
    uint64_t hash = hash_of(0, out.bits);
    // Extents of one, and an output that is the input or starts within it.
    each->run(1, each->b * 3, each->c * 2, 1, in, out.real);
    hash = hash_of(hash, out.bits);
    each->run(each->a * 4, 1, 2, each->d, in, out.real);
    hash = hash_of(hash, out.bits);
    for (int shift = 0; may_overlap && shift < 10; shift += 5) {
      memcpy(out.real, in, sizeof in);
      each->run(each->a, each->b, each->c, each->d, out.real, out.real + shift);
      hash = hash_of(hash, out.bits);
    }
    printf("%llx %zu %zu\n", (unsigned long long)hash, on_heap, stacked);
  }
}
