// An addend is not read in place where the copy shifts it out of alignment.
//
// RUN: %clang -O2 -ffast-math -fno-discard-value-names -S -emit-llvm %s -o - | FileCheck %s
// CHECK-LABEL: define {{.*}} @shifted(
// CHECK-NOT: getelementptr i8, ptr %source, i64 4
// CHECK: ret void

#define EACH(i, n) for (int i = 0; i < (n); i++)

void shifted(const double *source, double *restrict a, double *restrict b,
             double *restrict x, double *restrict y) {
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
