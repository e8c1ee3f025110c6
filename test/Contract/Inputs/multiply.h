/// C = A*B, where A is M x K and B is K x N.
static void multiply(int M, int K, int N, const int *A, const int *B, int *C) {
  for (int I = 0; I < M; I++)
    for (int J = 0; J < N; J++) {
      int Sum = 0;
      for (int P = 0; P < K; P++)
        Sum += A[I * K + P] * B[P * N + J];
      C[I * N + J] = Sum;
    }
}
