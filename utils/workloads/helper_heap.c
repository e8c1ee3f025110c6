// FLAGS:
// Matrices behind pointers, created and freed by functions. Computes the
// low-rank update X * A * B.
#include "harness.h"

typedef struct {
  int rows, columns;
  float *at;
} Matrix;

Matrix *matrix_new(int rows, int columns) {
  Matrix *m = malloc(sizeof *m);
  m->rows = rows;
  m->columns = columns;
  m->at = malloc(sizeof(float) * rows * columns);
  return m;
}

void matrix_free(Matrix *m) {
  free(m->at);
  free(m);
}

Matrix *matrix_multiply(const Matrix *a, const Matrix *b) {
  if (a->columns != b->rows) {
    fprintf(stderr, "shapes differ\n");
    exit(1);
  }
  Matrix *c = matrix_new(a->rows, b->columns);
  for (int i = 0; i < a->rows; i++)
    for (int j = 0; j < b->columns; j++) {
      c->at[i * c->columns + j] = 0;
      for (int k = 0; k < a->columns; k++)
        c->at[i * c->columns + j] += a->at[i * a->columns + k] * b->at[k * b->columns + j];
    }
  return c;
}

KERNEL Matrix *adapt(const Matrix *x, const Matrix *a, const Matrix *b) {
#ifdef BY_HAND
  Matrix *xa = matrix_multiply(x, a);
  Matrix *y = matrix_multiply(xa, b);
  matrix_free(xa);
#else
  Matrix *ab = matrix_multiply(a, b);
  Matrix *y = matrix_multiply(x, ab);
  matrix_free(ab);
#endif
  return y;
}

int main(void) {
  int batch = at_run_time(8), width = at_run_time(128), rank = at_run_time(8);
  Matrix *x = matrix_new(batch, width), *y = matrix_new(1, 1);
  Matrix *a = matrix_new(width, rank), *b = matrix_new(rank, width);
  fill_floats(x->at, batch * width, 1);
  fill_floats(a->at, width * rank, 2);
  fill_floats(b->at, rank * width, 3);
  MEASURE(10, (matrix_free(y), y = adapt(x, a, b)), sum_floats(y->at, batch * width));
  matrix_free(x), matrix_free(a), matrix_free(b), matrix_free(y);
}
