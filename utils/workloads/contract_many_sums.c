// FLAGS:
// Joseph's covariance update, (I - K*H) * P * (I - K*H)^T + K*R*K^T, through helpers.
#include "harness.h"

enum { N = 30, M = 3 };

static void multiply(const double *A, const double *B, double *C, int m, int k, int n) {
  for (int i = 0; i < m; i++) {
    for (int j = 0; j < n; j++)
      C[i * n + j] = 0;
    for (int p = 0; p < k; p++)
      for (int j = 0; j < n; j++)
        C[i * n + j] += A[i * k + p] * B[p * n + j];
  }
}

static void transpose(const double *A, double *T, int m, int n) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++)
      T[j * m + i] = A[i * n + j];
}

static void add(const double *A, double sign, const double *B, double *C, int count) {
  for (int i = 0; i < count; i++)
    C[i] = A[i] + sign * B[i];
}

KERNEL void update(const double *P, const double *K, const double *H, const double *R,
                   double *out) {
  double Kt[M * N], KR[N * M];
  transpose(K, Kt, N, M);
  multiply(K, R, KR, N, M, M);
#ifdef BY_HAND
  double HP[M * N], Ht[N * M], left[N * N], right[N * N], thin[N * M];
  multiply(H, P, HP, M, N, N);
  multiply(K, HP, left, N, M, N);
  add(P, -1, left, left, N * N);
  transpose(H, Ht, M, N);
  multiply(left, Ht, thin, N, N, M);
  add(KR, -1, thin, thin, N * M);
  multiply(thin, Kt, right, N, M, N);
  add(left, 1, right, out, N * N);
#else
  double I[N * N] = {0}, KH[N * N], G[N * N], Gt[N * N], GP[N * N], GPG[N * N], KRK[N * N];
  for (int i = 0; i < N; i++)
    I[i * N + i] = 1;
  multiply(K, H, KH, N, M, N);
  add(I, -1, KH, G, N * N);
  transpose(G, Gt, N, N);
  multiply(G, P, GP, N, N, N);
  multiply(GP, Gt, GPG, N, N, N);
  multiply(KR, Kt, KRK, N, M, N);
  add(GPG, 1, KRK, out, N * N);
#endif
}

int main(void) {
  static double P[N * N], K[N * M], H[M * N], R[M * M], out[N * N];
  FILL_D(P, 1), FILL_D(K, 2), FILL_D(H, 3), FILL_D(R, 4);
  MEASURE(20, update(P, K, H, R, out), SUM_D(out));
}
