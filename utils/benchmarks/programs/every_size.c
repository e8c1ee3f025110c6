/* Expressions that a new order serves only from some size on. Prints the
 * nanoseconds of each for every size, given at run time and as a constant. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define EACH(Index) for (int Index = 0; Index < N; Index++)
#define AT(Matrix, Row, Column) (Matrix)[(Row) * N + (Column)]
#define FORM(Name)                                                             \
  static inline __attribute__((always_inline)) void Name(                      \
      int N, const double *A, const double *B, const double *C, double *Out)

static inline void multiply(int N, int Columns, const double *A,
                            const double *B, double *Out) {
  EACH(Row)
  for (int J = 0; J < Columns; J++) {
    double Sum = 0;
    EACH(K)
    Sum += AT(A, Row, K) * B[K * Columns + J];
    Out[Row * Columns + J] = Sum;
  }
}

FORM(heap) {
  double *T = malloc(sizeof(double) * N * N);
  multiply(N, N, A, B, T);
  multiply(N, 1, T, C, Out);
  free(T);
}

FORM(stack) {
  double T[N * N];
  multiply(N, N, A, B, T);
  multiply(N, 1, T, C, Out);
}

FORM(square) {
  double T[N * N];
  multiply(N, N, A, B, T);
  multiply(N, N, T, C, Out);
}

FORM(nest) {
  EACH(Row)
  EACH(J)
  EACH(K)
  EACH(L)
  AT(Out, Row, J) += AT(A, K, Row) * AT(B, K, L) * AT(A, L, J);
}

FORM(trace) {
  double T[N * N], Sum = 0;
  multiply(N, N, A, B, T);
  EACH(Row)
  Sum += AT(T, Row, Row);
  *Out = Sum;
}

FORM(sum) {
  double T[N * N], U[N * N];
  multiply(N, N, A, B, T);
  multiply(N, N, A, C, U);
  EACH(Row)
  EACH(J)
  AT(Out, Row, J) = AT(T, Row, J) + AT(U, Row, J);
}

// clang-format off
#define FORMS(X) X(heap) X(stack) X(square) X(nest) X(trace) X(sum)
#define SIZES(X, Form) \
  X(Form, 1) X(Form, 2) X(Form, 3) X(Form, 4) X(Form, 5) X(Form, 6) \
  X(Form, 7) X(Form, 8) X(Form, 10) X(Form, 12) X(Form, 16)
// clang-format on

typedef void Function(int, const double *, const double *, const double *,
                      double *);
#define DEFINE(Form, Size)                                                     \
  void Form##Size(int N, const double *A, const double *B, const double *C,    \
                  double *Out) {                                               \
    Form((Size) ? (Size) : N, A, B, C, Out);                                   \
  }
#define DEFINE_ALL(Form) DEFINE(Form, 0) SIZES(DEFINE, Form)
FORMS(DEFINE_ALL)

static double nanoseconds(Function *volatile Run, int N) {
  static _Alignas(64) double Memory[4][264];
  double Least = 1e30;
  int Repeats = 20 + 20000 / (N * N * N + 10);
  for (int Round = 0; Round < 30; Round++) {
    struct timespec Start, End;
    clock_gettime(CLOCK_MONOTONIC, &Start);
    for (int Repeat = 0; Repeat < Repeats; Repeat++)
      Run(N, Memory[0], Memory[1], Memory[2], Memory[3]);
    clock_gettime(CLOCK_MONOTONIC, &End);
    double Took = 1e9 * (double)(End.tv_sec - Start.tv_sec) +
                  (double)(End.tv_nsec - Start.tv_nsec);
    Least = Took < Least ? Took : Least;
  }
  return Least / Repeats;
}

#define SHOW(Form, Size)                                                       \
  printf(#Form " %d %g %g\n", Size, nanoseconds(Form##0, Size),                \
         nanoseconds(Form##Size, Size));
#define SHOW_ALL(Form) SIZES(SHOW, Form)

int main(void) { FORMS(SHOW_ALL) }
