// A chain that ends in a step that cannot throw still runs every destructor.
//
// RUN: %clangxx -O2 -ffast-math -I%include %s %S/Inputs/library.cpp -o %t \
// RUN:   -Wl,--wrap=malloc,--wrap=free -Rpass=chainfold-matmul 2>&1 | FileCheck %s --check-prefix=REMARK
// RUN: %t | FileCheck %s

#include "Inputs/library.h"
#include <cstdio>
#include <initializer_list>

enum { N = 100, R = 10 };
static double A[N * R], B[N * R], C[N * N], X[N], Y[N];
static int Held;

struct Lock {
  Lock() { ++Held; }
  ~Lock() { --Held; }
};

CHAINFOLD_REORDER_CALLS static void endsInLoop() {
  Lock Guard;
  double T[N * N];
  multiply(N, R, N, A, B, T);
  for (int I = 0; I < N; ++I)
    for (int J = 0; J < N; ++J)
      Y[I] += T[I * N + J] * X[J];
}

CHAINFOLD_REORDER_CALLS static void endsInScaling() {
  Lock Guard;
  accumulate(N, R, N, 1, A, B, 0, C);
  for (double &Element : C)
    Element *= 3;
}

CHAINFOLD_REORDER_CALLS static void endsInQuietCall() {
  Lock Guard;
  double T[N * N];
  multiply(N, R, N, A, B, T);
  quietMultiply(N, N, 1, T, X, Y);
}

CHAINFOLD_REORDER_CALLS static void endsInCall() {
  Lock Guard;
  double T[N * N];
  multiply(N, R, N, A, B, T);
  // REMARK: destructors.cpp:[[@LINE+1]]:{{.*}} computed (A*B)*C as A*(B*C)
  multiply(N, N, 1, T, X, Y);
}

// CHECK-COUNT-4: threw with 0 held
int main() {
  for (auto *Chain : {endsInLoop, endsInScaling, endsInQuietCall, endsInCall})
    try {
      CallsUntilThrow = 1;
      Chain();
    } catch (int) {
      printf("threw with %d held\n", Held);
    }
}
