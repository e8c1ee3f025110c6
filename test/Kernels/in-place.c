// The result replaces an operand, of a size that is copied whole and of one
// that is read in panels.
// RUN: %clang -O2 -ffast-math -fenable-matrix %s -o %t && %t
// RUN: %clang -O2 -ffast-math -fenable-matrix -DN=80 %s -o %t && %t

#ifndef N
#define N 32
#endif

typedef double square __attribute__((matrix_type(N, N)));

__attribute__((noinline)) void multiply(square *A, square *B, square *out) {
  *out = __builtin_matrix_transpose(*A) * *B;
}

int main(void) {
  static double matrices[2][N][N], expected[N][N];
  for (int replaced = 0; replaced < 2; replaced++) {
    for (int i = 0; i < N; i++)
      for (int j = 0; j < N; j++)
        matrices[0][j][i] = (i + 3 * j) % 7, matrices[1][j][i] = (i * j) % 5;
    for (int i = 0; i < N; i++)
      for (int j = 0; j < N; j++) {
        volatile double sum = 0;
        for (int k = 0; k < N; k++)
          sum += matrices[0][i][k] * matrices[1][j][k];
        expected[j][i] = sum;
      }
    multiply((square *)matrices[0], (square *)matrices[1],
             (square *)matrices[replaced]);
    for (int i = 0; i < N; i++)
      for (int j = 0; j < N; j++)
        if (matrices[replaced][j][i] != expected[j][i])
          return 1;
  }
}
