// The loop steps over its bound, and ends only when a store has moved that.
// RUN: %clang -O2 -fenable-matrix -Rpass=chainfold-matmul %s -o %t 2>&1 | FileCheck %s
// RUN: %t

typedef long square __attribute__((matrix_type(4, 4)));
typedef long column __attribute__((matrix_type(4, 1)));

__attribute__((noinline)) void apply(square *a, square *b, column *in,
                                     column *out, long *end) {
  // CHECK: :[[@LINE+1]]:3: remark: took invariant factors out of the loop
  for (long i = 0; i != *end; i += 2)
    out[i] = *a * (*b * in[i]);
}

int main(void) {
  static square unit;
  static column in[64], out[64];
  for (int i = 0; i < 4; i++)
    unit[i][i] = 1;
  for (int i = 0; i < 64; i++)
    in[i][0][0] = 60;
  long *end = (long *)&out[50];
  *end = 31;
  apply(&unit, &unit, in, out, end);
  return out[58][0][0] != 60 || out[60][0][0] != 0;
}
