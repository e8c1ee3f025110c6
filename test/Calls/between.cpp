// What programs do between two products. Each style also runs with a call that
// throws, and with 2 in place of its 1.
//
// RUN: %clangxx -O2 -I%include -mllvm -chainfold-reorder-calls %s -c -o %t.o \
// RUN:   -mllvm -chainfold-disable=kernels -fverify-intermediate-code
// RUN: clang++ -O1 -I%include %t.o %S/Inputs/library.cpp -o %t -lblas \
// RUN:   -Wl,--wrap=malloc,--wrap=free
// RUN: %t | FileCheck %s
//
// Products that are written as loops give the same sums.
// RUN: %clangxx -O2 -ffast-math -DLOOPS -I%include %s -c -o %t.loops.o \
// RUN:   -fverify-intermediate-code -Rpass=chainfold-matmul 2>&1 \
// RUN:   | FileCheck %s --check-prefix=LOOPS
// RUN: clang++ -O1 -I%include %t.loops.o %S/Inputs/library.cpp -o %t.loops \
// RUN:   -lblas -Wl,--wrap=malloc,--wrap=free
// RUN: diff <(%t | sed 's/: .*,//') <(%t.loops | sed 's/: .*,//')
// LOOPS-COUNT-9: computed (A*B)*C as A*(B*C)

#include "Inputs/library.h"
#include <array>
#include <cblas.h>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <vector>

#ifdef LOOPS
static void loops(int M, int K, int N, const double *A, const double *B,
                  double *C) {
  for (int I = 0; I < M; ++I)
    for (int J = 0; J < N; ++J) {
      double Sum = 0;
      for (int P = 0; P < K; ++P)
        Sum += A[I * K + P] * B[P * N + J];
      C[I * N + J] = Sum;
    }
}
#define multiply loops
#define quietMultiply loops
#endif

// D = A*B*C, where A and C are N x R, and B is R x N.
struct Job {
  int N, R;
  double *A, *B, *C, *D;
  /// The number 1, and somewhere to write.
  double One, *Notes;
};
constexpr int N = 60, R = 4;
using Buffer = std::vector<double>;

#define FIRST(T) multiply(J.N, J.R, J.N, J.A, J.B, T)
#define SECOND(T) multiply(J.N, J.N, J.R, T, J.C, J.D)

void timed(const Job &J) {
  Buffer T(J.N * J.N);
  timespec Now;
  FIRST(T.data());
  clock_gettime(CLOCK_MONOTONIC, &Now);
  auto Later = std::chrono::steady_clock::now();
  if (Now.tv_sec < 0)
    fprintf(stderr, "100%% done at %ld\n", Later.time_since_epoch().count());
  fflush(stdout);
  SECOND(T.data());
}

// %n stores through its argument, here a zero into A.
void counted(const Job &J) {
  Buffer T(J.N * J.N);
  FIRST(T.data());
  printf("%lln%s", (long long *)J.Notes, "");
  SECOND(T.data());
}

void normalised(const Job &J) {
  Buffer T(J.N * J.N);
  FIRST(T.data());
  double Alpha = cblas_dnrm2(1, &J.One, 1);
  accumulate(J.N, J.N, J.R, Alpha, T.data(), J.C, 0, J.D);
}

// The stores might change the sizes and the scalar, which are read again.
void reloaded(const Job &J) {
  Buffer T(J.N * J.N);
  FIRST(T.data());
  for (int I = 0; I < J.N * J.R; ++I)
    J.D[I] = I;
  accumulate(J.N, J.N, J.R, J.One, T.data(), J.C, 0, J.D);
}

// The loop's bound says nothing about how far it writes.
void unbounded(const Job &J) {
  Buffer T(J.N * J.N);
  size_t Limit = size_t(-J.R / R);
  FIRST(T.data());
  for (size_t I = 0; I < Limit && J.C[I] != 2; ++I)
    J.Notes[I] = 0;
  SECOND(T.data());
}

void inputFreed(const Job &J) {
  Buffer T(J.N * J.N);
  {
    Buffer A(J.A, J.A + J.N * J.R);
    multiply(J.N, J.R, J.N, A.data(), J.B, T.data());
  }
  SECOND(T.data());
}

void inputOutOfScope(const Job &J) {
  Buffer T(N * N);
  {
    double A[N * R];
    memcpy(A, J.A, sizeof(A));
    multiply(N, R, N, A, J.B, T.data());
  }
  double C[N * R];
  memcpy(C, J.C, sizeof(C));
  multiply(N, N, R, T.data(), C, J.D);
}

void scaled(const Job &J) {
#pragma clang fp reassociate(on)
  Buffer T(J.N * J.N);
  double Factor = -2 * J.One;
  accumulate(J.N, J.R, J.N, 0.25, J.A, J.B, 0, T.data());
  for (long Column = 0; Column < J.N; ++Column)
    for (long Row = 0; Row < J.N; ++Row)
      T[Row * J.N + Column] *= Factor;
  cblas_dscal(J.N * J.N, -2, T.data(), 1);
  accumulate(J.N, J.N, J.R, 1, T.data(), J.C, 0, J.D);
}

// Only the first rows are scaled, so the tests fail.
void partlyScaled(const Job &J) {
  Buffer T(J.N * J.N);
  accumulate(J.N, J.R, J.N, 1, J.A, J.B, 0, T.data());
  cblas_dscal(J.N * J.R, 3, T.data(), 1);
  accumulate(J.N, J.N, J.R, 1, T.data(), J.C, 0, J.D);
}

void clearedByRows(const Job &J) {
  long Size = J.N;
  double T[N * N];
  for (long Row = 0; Row < Size; ++Row)
    for (long Column = 0; Column < Size; ++Column)
      T[Row * Size + Column] = 0;
  accumulate(J.N, J.R, J.N, 1, J.A, J.B, 1, T);
  SECOND(T);
}

struct Sized {
  int Rows, Columns;
  double At[N * N];
};

static Sized product(const Job &J) {
  Sized T;
  T.Rows = T.Columns = J.N;
  FIRST(T.At);
  return T;
}

void assigned(const Job &J) {
  Sized T;
  T = product(J);
  multiply(T.Rows, T.Columns, J.R, T.At, J.C, J.D);
}

static bool checkedMultiply(const Job &J, const double *A, const double *B,
                            double *C, bool IsFirst) {
  if (IsFirst ? J.One != 1 : J.R < 0)
    return false;
  multiply(J.N, IsFirst ? J.R : J.N, IsFirst ? J.N : J.R, A, B, C);
  return true;
}

void statusIgnored(const Job &J) {
  Buffer T(J.N * J.N);
  checkedMultiply(J, J.A, J.B, T.data(), true);
  checkedMultiply(J, T.data(), J.C, J.D, false);
}

struct Heap {
  int Rows, Columns;
  double *At;
};

Heap *heapProduct(const Heap *A, const Heap *B) noexcept {
  if (A->Columns != B->Rows)
    return nullptr;
  auto *C = (Heap *)malloc(sizeof(Heap));
  *C = {A->Rows, B->Columns,
        (double *)malloc(sizeof(double) * A->Rows * B->Columns)};
  quietMultiply(A->Rows, A->Columns, B->Columns, A->At, B->At, C->At);
  return C;
}

__attribute__((noinline)) Heap *heapChain(const Heap *A, const Heap *B,
                                          const Heap *C) {
  Heap *T = heapProduct(A, B), *D = heapProduct(T, C);
  free(T->At);
  free(T);
  return D;
}

void nullIgnored(const Job &J) {
  Heap A{J.N, J.R, J.A}, B{J.R, J.N, J.B}, C{J.N, J.R, J.C};
  Heap *D = heapChain(&A, &B, &C);
  memcpy(J.D, D->At, sizeof(double) * J.N * J.R);
  free(D->At);
  free(D);
}

// A vector of no elements allocates nothing, yet holds no old product either.
void inLoop(const Job &J) {
  for (int Rank = J.R - 1; Rank <= J.R; ++Rank) {
    Buffer T(J.N * J.N);
    multiply(J.N, Rank, J.N, J.A, J.B, T.data());
    SECOND(T.data());
  }
}

// The result is known only after a call that might do anything.
void resized(const Job &J) {
  static void (*volatile Resize)(Buffer &, int) = [](Buffer &Of, int Size) {
    Of.resize(Size);
  };
  Buffer Result, T(J.N * J.N);
  FIRST(T.data());
  Resize(Result, J.N * J.R);
  multiply(J.N, J.N, J.R, T.data(), J.C, Result.data());
  memcpy(J.D, Result.data(), sizeof(double) * J.N * J.R);
}

void overwritten(const Job &J) {
  double T[N * N], *A = J.A;
  multiply(N, R, N, A, J.B, T);
  multiply(N, N, R, T, J.C, A);
  memcpy(J.D, A, sizeof(double) * N * R);
}

// With a 2, only half of the product is read, which shows too late.
void caughtUp(const Job &J) {
  Buffer T(J.N * J.N);
  FIRST(T.data());
  printf("%lln%s", (long long *)J.Notes, "");
  multiply(int(J.N / J.One), J.N, J.R, T.data(), J.C, J.D);
}

__attribute__((noinline)) void withOutput(const Job &J, double *Optional) {
  Buffer T(J.N * J.N);
  FIRST(T.data());
  SECOND(T.data());
  if (Optional)
    memcpy(Optional, T.data(), sizeof(double) * N);
}

void optionalOutput(const Job &J) { withOutput(J, J.One == 1 ? nullptr : J.D); }

// It is too large for LLVM to inline.
void borrow(const Job &J, double *Workspace) {
  FIRST(Workspace);
  SECOND(Workspace);
  if (J.N < 0)
    for (const char *Name : {"A", "B", "C"}) {
      fprintf(stderr, "%s: %d x %d at %p\n", Name, J.N, J.R, J.A);
      fprintf(stderr, "%s: %d x %d at %p\n", Name, J.R, J.N, J.B);
      fprintf(stderr, "%s: %d x %d at %p\n", Name, J.N, J.R, J.C);
    }
}

void lent(const Job &J) {
  Buffer Workspace(J.N * J.N);
  borrow(J, Workspace.data());
}

static void report(const char *Name, void (*volatile Style)(const Job &)) {
  // Returns a checksum. Notes are the first elements of A.
  auto Run = [&](double One, long ThrowingCall) {
    std::array<double, N * R> A, B, C, D{};
    for (int I = 0; I < N * R; ++I) {
      A[I] = I % 5 + 1;
      B[I] = I * I % 7;
      C[I] = I % 3;
    }
    long Live = LiveAllocations;
    Multiplications = 0;
    CallsUntilThrow = ThrowingCall;
    try {
      Style({N, R, A.data(), B.data(), C.data(), D.data(), One, A.data()});
    } catch (int) {
    }
    if (LiveAllocations != Live)
      printf(" leaked");
    double Sum = 0;
    for (int I = 0; I < N * R; ++I)
      Sum += D[I] * (I % 11);
    return Sum;
  };
  printf("%s:", Name);
  Run(1, 1);
  Run(1, 2);
  double Other = Run(2, 0), Sum = Run(1, 0);
  printf(" %ld multiplications, sums %.0f and %.0f\n", Multiplications, Sum,
         Other);
}

#define REPORT(Style) report(#Style, Style)

// clang-format off
int main() {
  // As written, a chain takes 28800 multiplications. The sums are stock's.
  // No work moves across a call that is not known.
  REPORT(timed); // CHECK: timed: 28800 multiplications, sums 1712909 and 1712909
  REPORT(counted); // CHECK: counted: 28800 multiplications, sums 1712909 and 1712909
  // Its alpha is known too late to be tested.
  REPORT(normalised); // CHECK: normalised: 28800 multiplications, sums 1712909 and 3425818
  REPORT(reloaded); // CHECK: reloaded: 1920 multiplications, sums 1712909 and 3425818
  REPORT(unbounded); // CHECK: unbounded: 28800 multiplications, sums 1712909 and 1712909
  REPORT(inputFreed); // CHECK: inputFreed: 1920 multiplications, sums 1712909 and 1712909
  REPORT(inputOutOfScope); // CHECK: inputOutOfScope: 1920 multiplications, sums 1712909 and 1712909
  // The new calls are those of CBLAS, which this function also uses.
  REPORT(scaled); // CHECK: scaled: 0 multiplications, sums 1712909 and 3425818
  REPORT(partlyScaled); // CHECK: partlyScaled: 28800 multiplications, sums 1893507 and 1893507
  REPORT(clearedByRows); // CHECK: clearedByRows: 1920 multiplications, sums 1712909 and 1712909
  REPORT(assigned); // CHECK: assigned: 1920 multiplications, sums 1712909 and 1712909
  REPORT(statusIgnored); // CHECK: statusIgnored: 1920 multiplications, sums 1712909 and 0
  REPORT(nullIgnored); // CHECK: nullIgnored: 1920 multiplications, sums 1712909 and 1712909
  REPORT(inLoop); // CHECK: inLoop: 3360 multiplications, sums 1712909 and 1712909
  REPORT(resized); // CHECK: resized: 28800 multiplications, sums 1712909 and 1712909
  REPORT(overwritten); // CHECK: overwritten: 1920 multiplications, sums 1712909 and 1712909
  REPORT(caughtUp); // CHECK: caughtUp: 28800 multiplications, sums 1712909 and 855657
  REPORT(optionalOutput); // CHECK: optionalOutput: 1920 multiplications, sums 1712909 and 1310046
  REPORT(lent); // CHECK: lent: 1920 multiplications, sums 1712909 and 1712909
}
