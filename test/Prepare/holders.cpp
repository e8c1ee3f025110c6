// A temporary that a counted or polymorphic handle holds is private, unless the
// handle is kept or its destructor reads it. Each style also runs with a call
// that throws.
//
// RUN: %clangxx -O2 -I%include -mllvm -chainfold-reorder-calls %s -c -o %t.o \
// RUN:   -mllvm -chainfold-disable=kernels -fverify-intermediate-code \
// RUN:   -Rpass=chainfold-matmul 2>&1 | FileCheck %s --check-prefix=LOOPS
// RUN: clang++ -I%include %t.o %S/../Calls/Inputs/library.cpp -o %t \
// RUN:   -Wl,--wrap=malloc,--wrap=free
// RUN: %t | FileCheck %s

#include "../Calls/Inputs/library.h"
#include <atomic>
#include <cstdio>
#include <memory>
#include <vector>

constexpr int N = 60, R = 4;
static double Seen;

struct Dense {
  int Rows, Columns;
  std::vector<double> At;
  Dense(int Rows, int Columns)
      : Rows(Rows), Columns(Columns), At(size_t(Rows) * Columns) {}
};
using Handle = std::shared_ptr<Dense>;

static Handle times(const Handle &A, const Handle &B) {
  Handle C = std::make_shared<Dense>(A->Rows, B->Columns);
  multiply(A->Rows, A->Columns, B->Columns, A->At.data(), B->At.data(),
           C->At.data());
  return C;
}

#define STYLE(Name)                                                            \
  Handle Name(const Handle &A, const Handle &B, const Handle &C)
#define BOTH(T)                                                                \
  multiply(A->Rows, R, N, A->At.data(), B->At.data(), T);                      \
  multiply(A->Rows, N, R, T, C->At.data(), D->At.data())

STYLE(nested) { return times(times(A, B), C); }

STYLE(array) {
  Handle D = std::make_shared<Dense>(N, R);
  std::shared_ptr<double[]> T(new double[A->Rows * N]);
  BOTH(T.get());
  return D;
}

STYLE(unique) {
  Handle D = std::make_shared<Dense>(N, R);
  auto T = std::make_unique<Dense>(A->Rows, N);
  BOTH(T->At.data());
  return D;
}

static Handle timesByLoops(const Handle &A, const Handle &B) {
#pragma clang fp reassociate(on)
  Handle C = std::make_shared<Dense>(A->Rows, B->Columns);
  for (int I = 0; I < A->Rows; ++I)
    for (int J = 0; J < B->Columns; ++J)
      for (int K = 0; K < A->Columns; ++K)
        C->At[I * C->Columns + J] +=
            A->At[I * A->Columns + K] * B->At[K * B->Columns + J];
  return C;
}

STYLE(loops) {
  // LOOPS: cpp:[[@LINE+1]]:10: remark: computed (A*B)*C as A*(B*C)
  return timesByLoops(timesByLoops(A, B), C);
}

struct Counted {
  std::atomic<int> Owners{1};
  virtual ~Counted() = default;
};
struct Release {
  void operator()(Counted *Object) const {
    if (--Object->Owners == 0)
      delete Object;
  }
};
template <bool Looks> struct Storage : Counted {
  std::vector<double> At;
  explicit Storage(int Size) : At(Size) {}
  ~Storage() override { Seen = Looks ? At[7] : Seen; }
};

template <bool Looks> STYLE(intrusive) {
  Handle D = std::make_shared<Dense>(N, R);
  std::unique_ptr<Storage<Looks>, Release> T(new Storage<Looks>(A->Rows * N));
  ++T->Owners;
  Release()(T.get());
  BOTH(T->At.data());
  return D;
}

STYLE(kept) {
  Handle Cache;
  static void (*volatile Keep)(Handle &, const Handle &) =
      [](Handle &To, const Handle &From) { To = From; };
  Handle D;
  {
    Handle T = times(A, B);
    D = times(T, C);
    Keep(Cache, T);
  }
  Seen = Cache->At[7];
  return D;
}

// Another owner appears through a pointer that was handed out beforehand.
STYLE(watched) {
  static Counted *volatile Watched;
  Handle D = std::make_shared<Dense>(N, R);
  auto *Object = new Storage<false>(A->Rows * N);
  Watched = Object;
  ++Watched->Owners;
  std::unique_ptr<Counted, Release> Other(Watched);
  {
    std::unique_ptr<Storage<false>, Release> T(Object);
    BOTH(T->At.data());
  }
  Seen = static_cast<Storage<false> *>(Watched)->At[7];
  return D;
}

static void report(const char *Name, STYLE((*volatile Style))) {
  Handle A = std::make_shared<Dense>(N, R), B = std::make_shared<Dense>(R, N),
         C = std::make_shared<Dense>(N, R);
  for (int I = 0; I < N * R; ++I) {
    A->At[I] = I % 5 + 1;
    B->At[I] = I * I % 7;
    C->At[I] = I % 3;
  }
  long Live = LiveAllocations;
  double Sum = 0;
  for (long ThrowingCall : {1, 2, 0}) {
    Seen = 0;
    Multiplications = 0;
    CallsUntilThrow = ThrowingCall;
    try {
      Handle D = Style(A, B, C);
      for (int I = 0; I < N * R; ++I)
        Sum += D->At[I] * (I % 11);
    } catch (int) {
    }
  }
  printf("%s: %ld multiplications, sum %.0f, saw %.0f, leaked %ld\n", Name,
         Multiplications, Sum, Seen, LiveAllocations - Live);
}

#define REPORT(Style) report(#Style, Style)

// clang-format off
int main() {
  REPORT(nested); // CHECK: nested: 1920 multiplications, sum 1712909, saw 0, leaked 0
  REPORT(loops); // CHECK: loops: 0 multiplications, sum 5138727, saw 0, leaked 0
  REPORT(array); // CHECK: array: 1920 multiplications, sum 1712909, saw 0, leaked 0
  REPORT(unique); // CHECK: unique: 1920 multiplications, sum 1712909, saw 0, leaked 0
  REPORT(intrusive<false>); // CHECK: <false>: 1920 multiplications, sum 1712909, saw 0, leaked 0
  REPORT(intrusive<true>); // CHECK: <true>: 28800 multiplications, sum 1712909, saw 23, leaked 0
  REPORT(kept); // CHECK: kept: 28800 multiplications, sum 1712909, saw 23, leaked 0
  REPORT(watched); // CHECK: watched: 28800 multiplications, sum 1712909, saw 23, leaked 0
}
