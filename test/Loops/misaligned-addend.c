// An addend is read in place although the copy shifts it out of alignment.
//
// RUN: %clang -O2 -ffast-math -Rpass=chainfold-matmul %s -o %t 2>&1 | FileCheck %s
// RUN: %t
// CHECK: computed (A + B*C)*D as A*D + B*(C*D)

#define EACH(i, n) for (int i = 0; i < (n); i++)

__attribute__((noinline)) void shifted(const double *source, double *restrict a,
                                       double *restrict b, double *restrict x,
                                       double *restrict y) {
  struct {
    int unused, tag;
    double t[24 * 24];
  } s;
  __builtin_memcpy((char *)&s + 4, source, sizeof s - 4);
  EACH (i, 24)
    EACH (l, 2)
      EACH (j, 24)
        s.t[i * 24 + j] += a[i * 2 + l] * b[l * 24 + j];
  EACH (i, 24) {
    double sum = 0;
    EACH (l, 24)
      sum += s.t[i * 24 + l] * x[l];
    y[i] = sum;
  }
}

int main(void) {
  static double source[24 * 24 + 1], a[48], b[48], x[24], y[24];
  EACH (e, 24 * 24) {
    a[e % 48] = b[e % 48] = x[e % 24] = 1;
    int whole = e / 24;
    double row = whole;
    __builtin_memcpy((char *)&source[e] + 4, &row, sizeof row);
  }
  shifted(source, a, b, x, y);
  EACH (i, 24)
    if (y[i] != 24 * (i + 2))
      return 1;
}
