// -chainfold-reorder frees products, and leaves the arithmetic around them.
//
// RUN: %clang -O2 -fenable-matrix -mllvm -chainfold-reorder -Rpass=chainfold-matmul \
// RUN:   -Rpass-missed=chainfold-matmul %s -o %t 2>&1 | FileCheck %s --implicit-check-not=remark:
// RUN: %t

typedef double square __attribute__((matrix_type(12, 12)));
typedef double column __attribute__((matrix_type(12, 1)));

__attribute__((noinline)) int add(square *A, square *B, column *x, column *sum,
                                  column *lost) {
  // CHECK: c:[[@LINE+1]]:{{.*}} remark: reordered
  column term = (*A * *B + *B) * *x;
  column total = *sum + term;
  *lost = (total - *sum) - term;
  *sum = total;
  return term[0][0] != term[0][0];
}

square A, B;
column x, sum, lost;
int main(void) {
  A[0][0] = B[0][0] = 1;
  x[0][0] = 0.25;
  sum[0][0] = 0x1p60;
  if (add(&A, &B, &x, &sum, &lost) || lost[0][0] != -0.5)
    return 1;
  x[0][0] = __builtin_nan("");
  return !add(&A, &B, &x, &sum, &lost);
}
