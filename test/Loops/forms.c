// Each function holds one product, in a different style.
//
// DEFINE: %{check} = -O2 -ffast-math -Rpass-analysis=chainfold-matmul \
// DEFINE:   -Rpass-missed=chainfold-matmul -fno-caret-diagnostics %s \
// DEFINE:   -fverify-intermediate-code -S -emit-llvm -o %t.ll 2>&1 | \
// DEFINE:   FileCheck %s --implicit-check-not=remark
// RUN: %clang %{check}
// RUN: FileCheck %s --check-prefix=IR < %t.ll
// In clang 19, -fwrapv lets pointers wrap too.
// RUN: %clang -g -fno-strict-aliasing %if !llvm-19 %{ -fwrapv %} %{check}
// RUN: %clang --target=i686-linux-gnu -msse2 %{check}
// RUN: %clang --target=aarch64_be-linux-gnu %{check}

// IR-LABEL: define {{.*}} @scalar_sum(
// IR: call {{.*}} @chainfold.kernel
void scalar_sum(int m, int k, int n, float *a, float *b, float *c) {
  // CHECK-DAG: :[[#@LINE+1]]:3: remark: loop nest is a matrix product
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int l = 0; l < k; l++)
        sum += a[i * k + l] * b[l * n + j];
      c[i * n + j] = sum;
    }
}

// Nothing overlaps and no size is unknown, so no loop remains as a fallback.
// IR-LABEL: define {{.*}} @filled_first(
// IR-NOT: {{memset|\.nest}}
// IR: call {{.*}} @chainfold.kernel
// IR-NEXT: ret void
double A[12][7], B[7][9], C[12][9];
void filled_first(void) {
  for (int j = 0; j < 9; j++)
    for (int i = 0; i < 12; i++)
      C[i][j] = 0;
  // CHECK-DAG: :[[#@LINE+1]]:3: remark: loop nest is a matrix product
  for (int l = 0; l < 7; l++)
    for (int i = 0; i < 12; i++)
      for (int j = 0; j < 9; j++)
        C[i][j] += A[i][l] * B[l][j];
}

void gemm(int turned, unsigned m, unsigned k, unsigned n, double alpha,
          double *a, unsigned lda, double *b, double beta, double *c) {
  // CHECK-DAG: :[[#@LINE+1]]:3: remark: loop nest is a matrix product
  for (unsigned j = 0; j != n; j++)
    for (unsigned i = m; i-- > 0;) {
      double sum = 0;
      for (unsigned l = 1; l <= k; l++)
        sum += (turned ? a[l - 1 + i * lda] : a[i + (l - 1) * lda]) *
               b[l - 1 + j * k];
      if (beta == 0)
        c[i + j * m] = alpha * sum;
      else
        c[i + j * m] = alpha * sum + beta * c[i + j * m];
    }
}

void by_reference(int *n, float *a, float *b, float *beta, float *c) {
  // CHECK-DAG: :[[#@LINE+1]]:3: remark: loop nest is a matrix product
  for (int i = 0; i < *n; i++)
    for (int j = 0; j < *n; j++) {
      float sum = 0;
      for (int l = 0; l < *n; l++)
        sum += a[i * *n + l] * b[l * *n + j];
      if (*beta == 0.f)
        c[i * *n + j] = sum;
      else
        c[i * *n + j] = sum + *beta * c[i * *n + j];
    }
}

void walking_pointers(int m, int k, int n, short *a, short *b, short *c) {
  // CHECK-DAG: :[[#@LINE+1]]:3: remark: loop nest is a matrix product
  for (; m > 0; m--, a += k) {
    short *column = b;
    for (int j = 0; j < n; j++) {
      int sum = 0;
      for (short *x = a, *y = column; x < a + k; x++, y += n)
        sum += *x * *y;
      *c++ = sum;
      column = b + j + 1;
    }
  }
}

void switched(int form, int n, double *a, double *b, double *c) {
  // CHECK-DAG: :[[#@LINE+1]]:3: remark: loop nest is a matrix product
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      switch (form) {
      case 1:
        for (int l = 0; l < n; l++)
          sum += a[i + l * n] * b[l + j * n];
        break;
      case 2:
        for (int l = 0; l < n; l++)
          sum += a[l + i * n] * b[l + j * n];
        break;
      case 3:
        sum = a[i] * b[j * n];
        for (int l = 1; l < n; l++)
          sum += a[i + l * n] * b[l + j * n];
      }
      c[i + j * n] = sum;
    }
}

typedef struct {
  int rows, columns, *at;
} Matrix;

void sizes_like_elements(const Matrix *a, const Matrix *b, Matrix *c) {
  // CHECK-DAG: :[[#@LINE+1]]:3: remark: loop nest is a matrix product
  for (int i = 0; i < a->rows; i++)
    for (int j = 0; j < b->columns; j++) {
      c->at[i * c->columns + j] = 0;
      for (int l = 0; l < a->columns; l++)
        c->at[i * c->columns + j] +=
            a->at[i * a->columns + l] * b->at[l * b->columns + j];
    }
}

static void axpy(int n, float scale, const float *x, float *y) {
  while (n--)
    *y++ += scale * *x++;
}

void by_columns(int m, int n, const float *a, const float *x, float *y) {
  // CHECK-DAG: :[[#@LINE+1]]:3: remark: loop nest is a matrix product
  for (int j = 0; j < n; j++)
    axpy(m, x[j], a + j * m, y);
}

void batched(int count, int n, float *a, float *b, float *c) {
  // CHECK-DAG: :[[#@LINE+1]]:3: remark: loop nest is a matrix product
  for (int item = 0; item < count; item++)
    for (int i = 0; i < n; i++)
      for (int l = 0; l < n; l++)
        for (int j = 0; j < n; j++)
          c[(item * n + i) * n + j] -= a[(item * n + i) * n + l] * b[j * n + l];
}
