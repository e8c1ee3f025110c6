// What each nest is read as. random.test runs such nests.
//
// DEFINE: %{read} = -O2 -Xclang -disable-llvm-passes -fno-discard-value-names \
// DEFINE:   -S -emit-llvm %s -o - | opt -passes=sroa,early-cse,simplifycfg | \
// DEFINE:   %opt -passes='print<chainfold-matmul>' -disable-output 2>&1 | FileCheck %s
// RUN: clang -ffast-math %{read}

#define EACH(i, n) for (int i = 0; i < (n); i++)
#define MIN(x, y) ((x) < (y) ? (x) : (y))

// CHECK-LABEL: Step in function 'merged'
// CHECK-NEXT: c[i,j] += a[i,k] * b[k,j] for i < T*B, j < n, k < n
void merged(int B, int T, int n, float *a, float *b, float *c) {
  EACH (h, B)
    EACH (t, T)
      EACH (j, n)
        EACH (l, n)
          c[(h * T + t) * n + j] += a[(h * T + t) * n + l] * b[l * n + j];
}

// CHECK-LABEL: Step in function 'mirrored'
// CHECK-NEXT: c[i,j] = x[k,i] * x[k,j] for i < n, i <= j < n, k < m
// CHECK-NEXT: c[j,i] = c[i,j] for i < n, i <= j < n
void mirrored(int m, int n, double *x, double c[][500]) {
  EACH (i, n)
    for (int j = i; j < n; j++) {
      c[i][j] = 0;
      EACH (l, m)
        c[i][j] += x[l * n + i] * x[l * n + j];
      c[j][i] = c[i][j];
    }
}

// CHECK-LABEL: Step in function 'row_buffer'
// CHECK-NEXT: [[ALL:T[0-9]+]][i,j] = x[i,k] * b[k,j] for i < m, j < n, k < n
// CHECK-NEXT: x[i] = [[ALL]][i] for i < n*m
// CHECK-NEXT: row[i] = [[ALL]][n*m - n + i] for i < n
void row_buffer(int m, int n, double *b, double *row, double *x) {
  EACH (i, m) {
    EACH (j, n) {
      row[j] = 0;
      EACH (l, n)
        row[j] += x[i * n + l] * b[l * n + j];
    }
    EACH (j, n)
      x[i * n + j] = row[j];
  }
}

// CHECK-LABEL: Step in function 'in_place'
// CHECK-NEXT: [[NEW:T[0-9]+]][i,j] = b[i,j] + sum(a[k,i] * b[k,j]) for i < n - 1, j < n, i + 1 <= k < n
// CHECK-NEXT: b[i,j] = [[NEW]][i,j]
void in_place(int n, double *a, double *b) {
  EACH (i, n)
    EACH (j, n)
      for (int l = i + 1; l < n; l++)
        b[i * n + j] += a[l * n + i] * b[l * n + j];
}

// CHECK-LABEL: Step in function 'blocked'
// CHECK-NEXT: c[i,j] += a[i,k] * b[k,j] for i < n, j < n, k < n
void blocked(int n, float *a, float *b, float *c) {
  for (int ii = 0; ii < n; ii += 32)
    for (int ll = 0; ll < n; ll += 32)
      for (int i = ii; i < MIN(ii + 32, n); i++)
        for (int l = ll; l < ll + 32 && l < n; l++)
          EACH (j, n)
            c[i * n + j] += a[i * n + l] * b[l * n + j];
}

// CHECK-LABEL: Step in function 'unrolled'
// CHECK-NEXT: c[i,j] = a[i,k] * b[j,k] for i < n, j < n, k < n
void unrolled(int n, float *a, float *b, float *c) {
  EACH (i, n)
    EACH (j, n) {
      float even = 0, odd = 0;
      int l = 0;
      for (; l + 1 < n; l += 2) {
        even += a[i * n + l] * b[j * n + l];
        odd += a[i * n + l + 1] * b[j * n + l + 1];
      }
      for (; l < n; l++)
        even += a[i * n + l] * b[j * n + l];
      c[i * n + j] = even + odd;
    }
}

// CHECK-LABEL: Step in function 'register_tile'
// CHECK-NEXT: c[i,j] = a[i,k] * b[k,j] for i < 8*m, j < n, k < n
void register_tile(int m, int n, float *a, float *b, float *c) {
  const int rows = 8;
  for (int i = 0; i < 8 * m; i += rows)
    EACH (j, n) {
      float sums[rows];
      EACH (u, rows)
        sums[u] = 0;
      EACH (l, n)
        EACH (u, rows)
          sums[u] += a[(i + u) * n + l] * b[l * n + j];
      EACH (u, rows)
        c[(i + u) * n + j] = sums[u];
    }
}

// CHECK-LABEL: Step in function 'flat'
// CHECK-NEXT: c[i,j] = a[i,k] * b[k,j] for i < m, j < n, k < n
void flat(int m, int n, float *a, float *b, float *c) {
  EACH (e, m * n) {
    c[e] = 0;
    EACH (l, n)
      c[e] += a[e / n * n + l] * b[l * n + e % n];
  }
}

// CHECK-LABEL: Step in function 'conjugated'
// CHECK-NEXT: c[i,j] += a[i,k] * conj(b[j,k]) for i < n, j < n, k < n
void conjugated(int n, double _Complex *a, double _Complex *b,
                double _Complex *c) {
  EACH (i, n)
    EACH (j, n)
      EACH (l, n)
        c[i * n + j] += a[i * n + l] * __builtin_conj(b[j * n + l]);
}

struct shape {
  int rows, columns;
};

// CHECK-LABEL: Step in function 'packed_sizes'
// CHECK-NEXT: y[i] += a[i,j] * x[j] for i < {{[mn]}}, j < {{[mn]}}
void packed_sizes(struct shape s, float *a, float *x, float *y) {
  EACH (i, s.rows)
    EACH (l, s.columns)
      y[i] += a[i * s.columns + l] * x[l];
}
