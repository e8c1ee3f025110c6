// In the default pipelines operands are sorted, and trees change only for a gain.
// RUN: %clang -O2 -fno-discard-value-names -fno-unroll-loops -fno-slp-vectorize -S -emit-llvm -o %t.ll %s \
// RUN:   -Rpass=chainfold-commute -Rpass-analysis=chainfold-commute 2> %t.remarks
// RUN: FileCheck %s < %t.ll
// RUN: FileCheck %s --check-prefix=REMARK < %t.remarks
// RUN: %clang -Os -fno-discard-value-names -S -emit-llvm -o - %s | FileCheck %s --check-prefix=SIZE

// Debug information does not change the code.
// RUN: %clang -O3 -S -emit-llvm -o - %s | opt -strip-debug -S | grep '^  ' | sed 's/, !.*//' > %t.plain
// RUN: %clang -O3 -g -S -emit-llvm -o - %s | opt -strip-debug -S | grep '^  ' | sed 's/, !.*//' | diff - %t.plain

// CHECK-LABEL: @sorted(
// CHECK: fmul double %a, %div
double sorted(double a, double b) { return 1 / b * a; }

// CHECK-LABEL: @recurrence(
// CHECK: [[ROTATED:%.*]] = {{.*}} @llvm.fshl
// CHECK: mul i32
// CHECK: [[REST:%.*]] = mul i32
// CHECK: mul i32 [[ROTATED]], [[REST]]
unsigned recurrence(unsigned hash, const unsigned *in, long n) {
  for (long i = 0; i < n; i++)
    // REMARK-DAG: pipeline.c:[[@LINE+1]]:{{.*}} shortened the loop's recurrence; estimated cycles saved: 6 [-Rpass=
    hash = (hash << 5 | hash >> 27) * in[i] * (in[i] >> 3) * (in[i] >> 7);
  return hash;
}

// CHECK-LABEL: @balanced(
// CHECK-DAG: mul i32 %a, %b
// CHECK-DAG: mul i32 %c, %d
// CHECK-DAG: mul i32 %e, %f
// SIZE-LABEL: @balanced(
// SIZE-NOT: mul i32 %e, %f
// SIZE: ret
unsigned balanced(unsigned a, unsigned b, unsigned c, unsigned d, unsigned e,
                  unsigned f) {
  return a * b * c * d * e * f;
}

// CHECK-LABEL: @no_gain(
// CHECK-COUNT-3: add nsw
int no_gain(int a, int b, int c, int d) { return a + b + c + d; }

static int max(int a, int b) { return a > b ? a : b; }

// CHECK-LABEL: @invariant(
// CHECK: @llvm.smax.i32(i32 %a, i32 %b)
// CHECK: @llvm.smax.v
// CHECK-NOT: @llvm.smax.v
// CHECK: ret
void invariant(int *x, long n, int a, int b) {
  for (long i = 0; i < n; i++)
    // REMARK-DAG: joined 2 invariant terms before the loop
    x[i] = max(max(a, x[i]), b);
}

// CHECK-LABEL: @shared(
// CHECK-COUNT-3: @llvm.smax
// CHECK-NOT: @llvm.smax
// CHECK: ret
int shared(int a, int b, int c, int d) {
  // REMARK-DAG: computed a part of 2 trees once
  return max(max(a, b), c) / max(max(c, d), b);
}

// CHECK-LABEL: @reduction(
// CHECK: @llvm.vector.reduce.add
int reduction(const int *x, const int *y, long n, int a) {
  int sum = 0;
  for (long i = 0; i < n; i++)
    sum = sum + x[i] + a + y[i];
  return sum;
}

// Every product can still fuse: only the first addition takes two.
// CHECK-LABEL: @fused(
// CHECK-COUNT-5: fadd {{.*}} %mul
double fused(double a, double b, double c, double d, double e, double f,
             double g) {
#pragma float_control(precise, off)
  // REMARK-DAG: pipeline.c:[[@LINE+1]]:{{.*}} a shorter path would lose a fused multiply-add
  return a * a + b * b + c * c + d * d + e * e + f * g;
}

// CHECK-LABEL: @address(
// CHECK-COUNT-7: add nsw i64
char address(const char *p, long a, long b, long c, long d, long e, long f,
             long g, long h) {
  // REMARK-DAG: pipeline.c:[[@LINE+1]]:{{.*}} not regrouped: it computes an address or a condition
  return p[(a + b + c + d + e + f + g + h) * 3];
}

double strict(double a, double b, double c) {
  // REMARK-DAG: pipeline.c:[[@LINE+1]]:{{.*}} not regrouped: needs the flags reassoc and nsz
  return a + b + c;
}
