#include <chainfold.h>

extern long Multiplications, LargestAllocation, LiveAllocations,
    CallsUntilThrow;

CHAINFOLD_MATMUL(double, row_major, m, k, n, a, b, c)
void multiply(int M, int K, int N, const double *A, const double *B, double *C);

CHAINFOLD_MATMUL(double, row_major, m, k, n, a, b, c)
void quietMultiply(int M, int K, int N, const double *A, const double *B,
                   double *C) noexcept;

CHAINFOLD_MATMUL(double, row_major, m, k, n, alpha, a, b, beta, c)
void accumulate(int M, int K, int N, double Alpha, const double *A,
                const double *B, double Beta, double *C);

CHAINFOLD_MATMUL(double, row_major, _, m = n = k, a, b, c)
void square(const char *Label, long N, const double *A, const double *B,
            double *C);

CHAINFOLD_MATMUL(double, row_major, m = n, a, x, y)
void apply(long N, const double *A, const double *X, double *Y);
