// Runs the kernels of fuzz_kernels.py between guard pages, and compares them
// with a plain evaluation of their postfix expressions. T is the element type.
// No C library is used, so that any target can be linked without a sysroot.

#ifndef T
#define T float
#endif

typedef struct {
  long rows, columns, row_stride, column_stride;
} View;
enum { MAX_VIEWS = 12, MAX_ELEMENTS = 1 << 22, GUARD_BYTES = 1 << 16 };

typedef struct {
  const char *name, *postfix;
  void (*kernel)(T **matrices, const long *numbers, const T *scalars);
  int regroups, uses_muladd;
  int view_count; // The last view is the output.
  int shared;     // The view whose memory the output uses.
  View views[MAX_VIEWS];
  long numbers[4 * MAX_VIEWS];
} Case;

#define INFINITE (is_integer ? 0 : __builtin_inf())

// Ends with a case that has no name.
extern const Case cases[];

static long system_call(long x86_number, long arm_number, long a, long b,
                        long c) {
#ifdef __aarch64__
  register long x8 __asm__("x8") = arm_number, x0 __asm__("x0") = a;
  register long x1 __asm__("x1") = b, x2 __asm__("x2") = c;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
  return x0;
#else
  __asm__ volatile("syscall"
                   : "+a"(x86_number)
                   : "D"(a), "S"(b), "d"(c)
                   : "rcx", "r11", "memory");
  return x86_number;
#endif
}

static void leave(int status) { system_call(60, 93, status, 0, 0); }

static void print_line(const char *text) {
  long length = 0;
  while (text[length])
    length++;
  system_call(1, 64, 1, (long)text, length);
  system_call(1, 64, 1, (long)"\n", 1);
}

void *memcpy(void *to, const void *from, unsigned long bytes) {
  for (unsigned long i = 0; i < bytes; i++)
    ((volatile char *)to)[i] = ((const char *)from)[i];
  return to;
}

void *memset(void *to, int byte, unsigned long bytes) {
  for (unsigned long i = 0; i < bytes; i++)
    ((volatile char *)to)[i] = byte;
  return to;
}

// Kernels call this on an operand that they have already loaded.
void scribble(T *elements) { *elements += 1; }

static struct {
  _Alignas(GUARD_BYTES) char guard[GUARD_BYTES];
  T elements[MAX_ELEMENTS];
} arenas[MAX_VIEWS + 1];

static const int is_integer = (T)0.5 == 0;
static unsigned long seed = 1;

static unsigned long random_below(unsigned long limit) {
  seed = seed * 6364136223846793005ul + 1442695040888963407ul;
  return (seed >> 24) % limit;
}

enum Values { ORDINARY, MOSTLY_ZEROS, SOME_INFINITE };

// Sums of small whole numbers are the same in any order.
static T random_element(const Case *test, enum Values values) {
  if (is_integer)
    return (T)(random_below(1ul << 32) * 0x100000001ul);
  if (values == MOSTLY_ZEROS && random_below(8))
    return random_below(2) ? (T)0.0 : -(T)0.0;
  if (values == SOME_INFINITE)
    return random_below(64) ? (T)(random_below(2) * 2) - 1 : (T)INFINITE;
  if (test->regroups)
    return (T)random_below(3) - 1;
  return ((T)random_below(1 << 20) - (1 << 19)) / 77777;
}

static T times(T x, T y) {
  return is_integer ? (T)((unsigned long)x * (unsigned long)y) : x * y;
}

static T multiply_add(T x, T y, T sum, int fused) {
#pragma clang fp contract(on)
  if (fused && !is_integer)
    return x * y + sum;
  return sum + times(x, y);
}

typedef struct {
  long rows, columns;
  int has_factor; // The sum that uses the matrix applies the factor, fused.
  T factor;
  T at[MAX_ELEMENTS];
} Matrix;

#define AT(matrix, row, column) (matrix)->at[(row) + (column) * (matrix)->rows]
#define FOR_EACH(matrix)                                                       \
  for (long j = 0; j < (matrix)->columns; j++)                                 \
    for (long i = 0; i < (matrix)->rows; i++)

static Matrix stack[MAX_VIEWS], scratch;

static void keep_scratch(Matrix *to) {
  to->rows = scratch.rows, to->columns = scratch.columns;
  FOR_EACH(to) AT(to, i, j) = AT(&scratch, i, j);
}

static void multiply(const Case *test, Matrix *left, const Matrix *right) {
  scratch.rows = left->rows, scratch.columns = right->columns;
  FOR_EACH(&scratch) {
    T sum = -(T)0.0;
    for (long p = 0; p < left->columns; p++)
      sum =
          multiply_add(AT(left, i, p), AT(right, p, j), sum, test->uses_muladd);
    AT(&scratch, i, j) = sum;
  }
}

static const Matrix *evaluate(const Case *test, T **matrices,
                              const T *scalars) {
  Matrix *top = stack - 1;
  const View *view = test->views;
  for (const char *code = test->postfix; *code; code++) {
    Matrix *right = top;
    if (*code == '*' || *code == '+' || *code == '-')
      top--;
    if (*code == 'L') {
      top++;
      top->rows = view->rows, top->columns = view->columns, top->has_factor = 0;
      FOR_EACH(top)
      AT(top, i, j) =
          (*matrices)[i * view->row_stride + j * view->column_stride];
      view++, matrices++;
    } else if (*code == '*') {
      multiply(test, top, right);
      keep_scratch(top);
    } else if (*code == 'T') {
      scratch.rows = top->columns, scratch.columns = top->rows;
      FOR_EACH(top) AT(&scratch, j, i) = AT(top, i, j);
      keep_scratch(top);
    } else if (*code == 'F') {
      top->has_factor = 1, top->factor = *scalars++;
    } else if (*code == 'S' || *code == 'N') {
      T factor = *code == 'N' ? (T)-1 : *scalars++;
      FOR_EACH(top) AT(top, i, j) = times(factor, AT(top, i, j));
    } else {
      FOR_EACH(top) {
        T other = *code == '+' ? AT(right, i, j) : -AT(right, i, j);
        AT(top, i, j) = multiply_add(top->has_factor ? top->factor : 1,
                                     AT(top, i, j), other, 1);
      }
      top->has_factor = 0;
    }
  }
  return top;
}

static int agree(const Case *test, T expected, T got) {
  if (expected != expected)
    return got != got;
  return expected == got &&
         (is_integer || test->regroups || got != 0 || 1 / got == 1 / expected);
}

static long magnitude(long x) { return x < 0 ? -x : x; }

// Each matrix touches the guard page before it, or the one after it.
static int passes(const Case *test, int at_end, enum Values values) {
  static T expected[MAX_ELEMENTS];
  T *matrices[MAX_VIEWS], scalars[4 * MAX_VIEWS], *first = 0;
  int last = test->view_count - 1;
  long span = 0;
  for (int v = 0; v <= last; v++) {
    const View *view = &test->views[v];
    long down = (view->rows - 1) * view->row_stride;
    long across = (view->columns - 1) * view->column_stride;
    span = magnitude(down) + magnitude(across) + 1;
    first = arenas[v == last ? test->shared : v].elements +
            (at_end ? MAX_ELEMENTS - span : 0);
    matrices[v] = first - (down < 0 ? down : 0) - (across < 0 ? across : 0);
    for (long i = 0; i < span; i++)
      first[i] = random_element(test, values);
  }
  for (int i = 0; i < 4 * MAX_VIEWS; i++)
    scalars[i] =
        test->regroups ? (T)(2 - i % 2 * 3) : random_element(test, ORDINARY);

  const Matrix *result = evaluate(test, matrices, scalars);
  const View *output = &test->views[last];
  for (long i = 0; i < span; i++)
    expected[i] = first[i];
  T *corner = expected + (matrices[last] - first);
  FOR_EACH(result)
  corner[i * output->row_stride + j * output->column_stride] = AT(result, i, j);
  test->kernel(matrices, test->numbers, scalars);
  for (long i = 0; i < span; i++)
    if (!agree(test, expected[i], first[i]))
      return 0;
  return 1;
}

// The last name printed is that of the case that failed or crashed.
#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
void _start(void) {
  for (int i = 0; i <= MAX_VIEWS; i++)
    if (system_call(10, 226, (long)arenas[i].guard, GUARD_BYTES, 0)) // mprotect
      leave(2);
  for (const Case *test = cases; test->name; test++) {
    print_line(test->name);
    if (!passes(test, 0, ORDINARY) || !passes(test, 1, ORDINARY) ||
        !passes(test, 0, MOSTLY_ZEROS) || !passes(test, 1, SOME_INFINITE))
      leave(1);
  }
  leave(0);
}
