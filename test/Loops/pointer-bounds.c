// Loops between two pointers, over bytes and in either direction.
//
// RUN: %clang -O2 -Rpass-analysis=chainfold-matmul -c %s -o %t.o 2>&1 | \
// RUN:   grep -c 'is a matrix product' | FileCheck %s
// CHECK: {{^4$}}

void bytes(int m, char *a, char *x, char *end, char *y) {
  for (int i = 0; i < m; i++) {
    char sum = 0;
    for (char *p = x; p != end; ++p)
      sum += *a++ * *p;
    y[i] = sum;
  }
}
void end_first(int m, int *a, int *x, int *end, int *y) {
  for (int i = 0; i < m; i++) {
    int sum = 0;
    for (int *p = x; end != p; ++p)
      sum += *a++ * *p;
    y[i] = sum;
  }
}
void downwards(int m, int *a, int *x, int *end, int *y) {
  for (int i = 0; i < m; i++) {
    int sum = 0;
    for (int *p = end; p != x;)
      sum += *a++ * *--p;
    y[i] = sum;
  }
}
void usual(int m, int *a, int *x, int *end, int *y) {
  for (int i = 0; i < m; i++) {
    int sum = 0;
    for (int *p = x; p != end; ++p)
      sum += *a++ * *p;
    y[i] = sum;
  }
}
