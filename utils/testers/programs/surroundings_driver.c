/* Runs a case of fuzz_surroundings.py in each situation that applies to it:
 *
 *   driver ELEMENT SITUATIONS N K R [N K R ...]
 *
 * It prints what the case computed, which must be the same for every build, and
 * after a # what it used. */
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#if __has_feature(memory_sanitizer)
#include <sanitizer/msan_interface.h>
#endif

enum { CAPACITY = 128 * 128, CELLS = 256, STACK = 1 << 22, PAINT = 0x5a };
/* The first cells. */
enum { N, K, R, LD, ADDS, LIMIT, PARAMETERS };
/* The letters of SITUATIONS. */
enum Situation {
  PLAIN = 'p',
  ADDING = 'a',
  CHANGED_INPUT = 'c', /* The call between two products changes an input. */
  ABANDONED = 'j',     /* It leaves by longjmp. */
  FAILED_CHECK = 'f',
  INFINITE = 'i',
  NEIGHBOUR = 't', /* Another thread writes the gaps between the rows of A. */
};

void step(int *cells, void *a, void *b, void *x, void *y);

static double a[CAPACITY], b[CAPACITY], x[CAPACITY], y[CAPACITY];
static int cells[CELLS];
static const char *element;
static enum Situation situation;
static jmp_buf escape;
static long allocations, live, deepest;

static size_t element_size(void) {
  return !strcmp(element, "double") || !strcmp(element, "long") ? 8 : 4;
}

static void set(void *array, int index, double value) {
  if (!strcmp(element, "double"))
    ((double *)array)[index] = value;
  else if (!strcmp(element, "float"))
    ((float *)array)[index] = (float)value;
  else if (!strcmp(element, "long"))
    ((long *)array)[index] = (long)value;
  else
    ((int *)array)[index] = (int)value;
}

/* Small positive whole numbers give the same sums in every order. */
static void fill(void *array, unsigned seed) {
  for (int i = 0; i < CAPACITY; i++) {
    seed = seed * 1664525 + 1013904223;
    set(array, i, 1 + (seed >> 20) % 3);
  }
}

static unsigned hash(const void *bytes, size_t size) {
  unsigned result = 0;
  for (size_t i = 0; i < size; i++)
    result = result * 31 + ((const unsigned char *)bytes)[i];
  return result;
}

void between(void) {
  if (situation == CHANGED_INPUT)
    set(a, 0, 5), set(b, 0, 4);
  if (situation == ABANDONED)
    longjmp(escape, 1);
}

/* The same under names that a library also uses, and as OpenMP's barrier, at
 * which another thread would do it. */
void own_random(void) __asm__("random") __attribute__((alias("between")));
void own_norm(void) __asm__("dnrm2") __attribute__((alias("between")));
void barrier(void) __asm__("__kmpc_barrier") __attribute__((alias("between")));
int thread_number(void) __asm__("__kmpc_global_thread_num");
int thread_number(void) { return 0; }

void check_failed(int line) {
  printf("check failed on line %d\n", line);
  longjmp(escape, 1);
}

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
void __real_free(void *block);

static void *counted(void *block) {
  allocations++, live++;
  return block;
}
void *__wrap_malloc(size_t size) { return counted(__real_malloc(size)); }
void *__wrap_calloc(size_t count, size_t size) {
  return counted(__real_calloc(count, size));
}
void *__wrap_aligned_alloc(size_t alignment, size_t size) {
  return counted(__real_aligned_alloc(alignment, size));
}
void __wrap_free(void *block) {
  live -= block != NULL;
  __real_free(block);
}

static void *write_gaps(void *unused) {
  for (int row = 0; row < cells[N]; row++)
    set(a, row * cells[LD] + cells[K], 0);
  return unused;
}

static void run_case(void) {
  feclearexcept(FE_ALL_EXCEPT);
  if (!setjmp(escape))
    step(cells, a, b, x, y);
  if (situation == INFINITE)
    printf("invalid operation: %d\n", fetestexcept(FE_INVALID) != 0);
}

/* Sanitizers want the thread's own stack. */
static void run_on_painted_stack(void) {
#ifdef SANITIZED
  run_case();
#else
  static char stack[STACK];
  static ucontext_t caller, fiber;
  memset(stack, PAINT, STACK);
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
  fiber.uc_link = &caller;
  makecontext(&fiber, run_case, 0);
  swapcontext(&caller, &fiber);
  long untouched = 0;
  while (stack[untouched] == PAINT)
    untouched++;
  if (STACK - untouched > deepest)
    deepest = STACK - untouched;
#endif
}

static void run_situation(int n, int k, int r) {
  fill(a, 1), fill(b, 2), fill(x, 3), fill(y, 4);
  for (int i = PARAMETERS; i < CELLS; i++)
    cells[i] = 40 + i % 7;
  cells[N] = n, cells[K] = k, cells[R] = r, cells[LD] = k + 3;
  cells[ADDS] = situation == ADDING;
  cells[LIMIT] = situation == FAILED_CHECK ? n * r / 2 : CAPACITY;
  if (situation == INFINITE)
    set(b, 0, INFINITY), set(x, 0, INFINITY);
#if __has_feature(memory_sanitizer)
  if (situation == PLAIN)
    __msan_poison(y, element_size() * n * r);
#endif

  pthread_t neighbour;
  if (situation == NEIGHBOUR)
    pthread_create(&neighbour, NULL, write_gaps, NULL);
  run_on_painted_stack();
  if (situation == NEIGHBOUR)
    pthread_join(neighbour, NULL);
  size_t size = element_size() * CAPACITY;
  printf("result %c %d %d %d: %08x %08x %08x\n", situation, n, k, r,
         hash(x, size), hash(y, size), hash(cells, sizeof cells));
}

int main(int argc, char **argv) {
  element = argv[1];
  for (int i = 3; i + 2 < argc; i += 3)
    for (const char *letter = argv[2]; *letter; letter++) {
      situation = *letter;
      run_situation(atoi(argv[i]), atoi(argv[i + 1]), atoi(argv[i + 2]));
    }
  printf("# stack %ld\n# allocations %ld\n# leaks %ld\n", deepest, allocations,
         live);
}
