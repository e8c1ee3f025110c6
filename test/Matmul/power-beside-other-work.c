// A loop that does more than take a power is not unrolled.
// RUN: %clang -O2 -ffast-math -fenable-matrix -c %s -o %t -Rpass=chainfold-matmul 2> %t.remarks
// RUN: count 0 < %t.remarks

typedef double M __attribute__((matrix_type(6, 6)));
void propagate(M *A, M *Q, M *Phi, M *P) {
  M a = *A, q = *Q, phi = *Phi, p = *P;
  for (int i = 0; i < 100; i++) {
    phi = a * phi;
    p = a * p * __builtin_matrix_transpose(a) + q;
  }
  *Phi = phi, *P = p;
}
