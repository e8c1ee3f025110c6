// Runs the cases of fuzz_calls.py. Each run prints its status, a hash of all
// memory and of the errors that BLAS reported, and the bytes it allocated.
#include "fuzz_driver.h"
#include <cerrno>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <new>

namespace {
uint64_t Hash;
size_t Allocated, RefusedBytes = SIZE_MAX;
int CallsUntilThrow;

void mix(uint64_t Value) { Hash = (Hash ^ Value) * 1099511628211U; }

bool grant(size_t Bytes) {
  Allocated += Bytes;
  return Bytes < RefusedBytes;
}

/// Fresh memory holds NaNs.
void *poison(void *Memory, size_t Bytes) {
  return Memory ? memset(Memory, 0xFF, Bytes) : nullptr;
}

template <typename T> void play(const Case &Of, const Run &With) {
  std::vector<T> Arena(size_t(SLOTS) * SLOT * Of.parts);
  uint32_t State = 1;
  for (size_t I = 0; I < Arena.size(); ++I) {
    State = State * 1664525 + 1013904223;
    bool IsNan = With.nans && I / Of.parts % 97 == 0;
    Arena[I] = IsNan ? T(NAN) : T(int((State >> 16) % 3) - 1);
  }
  Hash = Allocated = 0;
  RefusedBytes = With.refused_bytes ? With.refused_bytes : SIZE_MAX;
  CallsUntilThrow = With.throwing_call;
  int Status;
  try {
    Status = Of.function(With.values, Arena.data());
  } catch (const std::bad_alloc &) {
    Status = NO_MEMORY;
  } catch (int) {
    Status = THREW;
  }
  RefusedBytes = SIZE_MAX;
  for (T Part : Arena)
    mix(std::isnan(Part) ? INT64_MAX : std::llround(std::fmod(Part, 1e15)));
  printf("%d %llu %zu\n", Status,
         Status == THREW ? 0 : (unsigned long long)Hash, Allocated);
}
} // namespace

extern "C" {
void *__real_malloc(size_t);
void *__real_calloc(size_t, size_t);
void *__real_aligned_alloc(size_t, size_t);
int __real_posix_memalign(void **, size_t, size_t);
void *__real__Znwm(size_t);
void *__real__Znam(size_t);

void *__wrap_malloc(size_t Bytes) {
  return grant(Bytes) ? poison(__real_malloc(Bytes), Bytes) : nullptr;
}
void *__wrap_calloc(size_t Count, size_t Size) {
  return grant(Count * Size) ? __real_calloc(Count, Size) : nullptr;
}
void *__wrap_aligned_alloc(size_t Alignment, size_t Bytes) {
  return grant(Bytes) ? poison(__real_aligned_alloc(Alignment, Bytes), Bytes)
                      : nullptr;
}
int __wrap_posix_memalign(void **Result, size_t Alignment, size_t Bytes) {
  if (!grant(Bytes) || __real_posix_memalign(Result, Alignment, Bytes))
    return ENOMEM;
  poison(*Result, Bytes);
  return 0;
}
void *__wrap__Znwm(size_t Bytes) {
  return grant(Bytes) ? poison(__real__Znwm(Bytes), Bytes)
                      : throw std::bad_alloc();
}
void *__wrap__Znam(size_t Bytes) {
  return grant(Bytes) ? poison(__real__Znam(Bytes), Bytes)
                      : throw std::bad_alloc();
}

// Both libraries let a program replace their error handlers.
void xerbla_(const char *, const int *Parameter, size_t) { mix(*Parameter); }

void *duplicate(const void *Memory, size_t Bytes) {
  return memcpy(__real_malloc(Bytes), Memory, Bytes);
}

void disturb(void *Element, int PartBytes) {
  if (PartBytes == sizeof(float))
    *static_cast<float *>(Element) += 1;
  else
    *static_cast<double *>(Element) += 1;
}

void own_gemm(char TransA, char TransB, long M, long N, long K, double Alpha,
              const double *A, long Lda, const double *B, long Ldb, double Beta,
              double *C, long Ldc) {
  if (--CallsUntilThrow == 0)
    throw 0;
  bool TurnA = TransA != 'N', TurnB = TransB != 'N';
  if (M < 0 || N < 0 || K < 0 || Lda < (TurnA ? M : K) ||
      Ldb < (TurnB ? K : N) || Ldc < N)
    return mix(1);
  for (long I = 0; I < M; ++I)
    for (long J = 0; J < N; ++J) {
      double Sum = 0;
      for (long P = 0; P < K && Alpha != 0; ++P)
        Sum += A[TurnA ? P * Lda + I : I * Lda + P] *
               B[TurnB ? J * Ldb + P : P * Ldb + J];
      C[I * Ldc + J] = Alpha * Sum + (Beta == 0 ? 0 : Beta * C[I * Ldc + J]);
    }
}

void own_add(double *C, const double *A, const double *B, int M, int K, int N) {
  own_gemm('N', 'N', M, N, K, 1, A, K, B, N, 1, C, N);
}
}

int main() {
  for (const Case *Of = cases; Of != cases + case_count; ++Of)
    for (const Run *With = Of->runs; With != Of->runs + Of->run_count; ++With)
      (Of->part_bytes == sizeof(float) ? play<float> : play<double>)(*Of,
                                                                     *With);
}
