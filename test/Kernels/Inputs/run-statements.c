// Runs the trials that `run-statements -target` has written, on AArch64 and
// without a C library. Exits with the number of the first that fails, plus one.

enum { PAGE = 4096, MPROTECT = 226, EXIT = 93 };

extern const struct {
  int (*entry)(long *symbols);
  // The sign bit of zeros if it does not count, the memory's size, then three lists, each after its length: symbols with a
  // flag for pointers, positions of stored pointers, and of guard pages.
  const long *numbers;
  const char *before, *after;
} trials[];

static _Alignas(65536) char memory[1 << 24], heap[1 << 23];

// Every other request fails.
void *malloc(unsigned long bytes) {
  static int requests;
  return requests++ % 2 ? 0 : heap + sizeof heap - bytes;
}
void free(void *block) {}

static void system_call(long number, long a, long b, long c) {
#ifdef __aarch64__
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a;
  register long x1 __asm__("x1") = b, x2 __asm__("x2") = c;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
#endif
}

static void relocate(const long *stored, long sign) {
  const long *guards = stored + stored[0] + 1;
  for (long i = 1; i <= stored[0]; i++)
    *(long *)(memory + stored[i]) += sign * (long)memory;
  for (long i = 1; i <= guards[0]; i++)
    system_call(MPROTECT, (long)memory + guards[i], PAGE, sign > 0 ? 0 : 3);
}

void _start(void) {
  for (long trial = 0; trials[trial].entry; trial++) {
    const long *numbers = trials[trial].numbers + 1, size = numbers[0];
    long symbols[256];
    for (long i = 0; i < size; i++)
      memory[i] = trials[trial].before[i];
    for (long i = 0; i < numbers[1]; i += 2)
      symbols[i / 2] = numbers[i + 2] + numbers[i + 3] * (long)memory;
    relocate(numbers + 2 + numbers[1], 1);
    trials[trial].entry(symbols);
    relocate(numbers + 2 + numbers[1], -1);
    for (long i = 0; i < size; i += 4) {
      unsigned got, wanted;
      __builtin_memcpy(&got, memory + i, 4);
      __builtin_memcpy(&wanted, trials[trial].after + i, 4);
      if (got != wanted && (got | wanted) != numbers[-1])
        system_call(EXIT, trial + 1, 0, 0);
    }
  }
  system_call(EXIT, 0, 0, 0);
}
