// An error path leaves between two products, so nothing may be held there.
//
// RUN: %clang -O2 -Rpass-missed=chainfold-matmul %s -o %t 2>&1 | FileCheck %s
// RUN: %t
// CHECK: no work moves across it

#include "Inputs/multiply.h"
#include <malloc.h>
#include <setjmp.h>

static jmp_buf Top;
static void interrupt(void) { longjmp(Top, 1); }
void (*volatile CheckInterrupt)(void) = interrupt;

__attribute__((noinline)) void chain(int N, int R, const int *A, int *D) {
  int T[N * N];
  multiply(N, R, N, A, A, T);
  CheckInterrupt();
  multiply(N, N, R, T, A, D);
}

int A[200 * 40], D[200 * 40];
volatile int N = 200, R = 40;

int main(void) {
  // The first round lets the allocator set itself up.
  static size_t Before;
  static int Round;
  setjmp(Top);
  if (++Round <= 2)
    Before = mallinfo2().uordblks;
  if (Round <= 3)
    chain(N, R, A, D);
  return mallinfo2().uordblks != Before;
}
