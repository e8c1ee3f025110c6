// c = a * transpose(b), which takes a panel.
__attribute__((noinline)) void multiply(int n, const float *a, const float *b,
                                        float *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int p = 0; p < n; p++)
        sum += a[i * n + p] * b[j * n + p];
      c[i * n + j] = sum;
    }
}
