// The functions of the tests' library, and counters of work and of memory.
#include "library.h"
#include <cstdlib>

long Multiplications, LargestAllocation, LiveAllocations, CallsUntilThrow;

void accumulate(int M, int K, int N, double Alpha, const double *A,
                const double *B, double Beta, double *C) {
  if (--CallsUntilThrow == 0)
    throw 0;
  Multiplications += long(M) * K * N;
  for (int I = 0; I < M * N; ++I) {
    C[I] = Beta == 0 ? 0 : Beta * C[I];
    for (int P = 0; P < K; ++P)
      C[I] += Alpha * A[I / N * K + P] * B[P * N + I % N];
  }
}

void multiply(int M, int K, int N, const double *A, const double *B,
              double *C) {
  accumulate(M, K, N, 1, A, B, 0, C);
}

void quietMultiply(int M, int K, int N, const double *A, const double *B,
                   double *C) noexcept {
  CallsUntilThrow = 0;
  multiply(M, K, N, A, B, C);
}

void square(const char *, long N, const double *A, const double *B, double *C) {
  multiply(int(N), int(N), int(N), A, B, C);
}

void apply(long N, const double *A, const double *X, double *Y) {
  multiply(int(N), int(N), 1, A, X, Y);
}

extern "C" {
void *__real_malloc(size_t);
void __real_free(void *);

void *__wrap_malloc(size_t Bytes) {
  if (long(Bytes) > LargestAllocation)
    LargestAllocation = long(Bytes);
  ++LiveAllocations;
  return __real_malloc(Bytes);
}

void __wrap_free(void *Memory) {
  LiveAllocations -= Memory != nullptr;
  __real_free(Memory);
}
}

void *operator new(size_t Bytes) { return __wrap_malloc(Bytes); }
void operator delete(void *Memory) noexcept { __wrap_free(Memory); }
void operator delete(void *Memory, size_t) noexcept { __wrap_free(Memory); }
