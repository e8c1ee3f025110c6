// New code takes at most 8 KiB of the stack, whatever the sizes.
//
// RUN: %clang -O2 -march=native -ffast-math -Rpass=chainfold-matmul %s -o %t \
// RUN:   -Werror=frame-larger-than -Wframe-larger-than=8192 -Wl,-z,now 2>&1 \
// RUN:   | FileCheck %s
// RUN: %t

#include <string.h>
#include <ucontext.h>

#define EACH(I, N) for (int I = 0; I < (N); I++)

__attribute__((noinline)) void turned(int N, double *A, double *B, double *C) {
  // CHECK-DAG: c:[[@LINE+1]]:{{.*}} wrote a kernel
  EACH (I, N)
    EACH (J, N) {
      double Sum = 0;
      EACH (P, N)
        Sum += A[I * N + P] * B[J * N + P];
      C[I * N + J] = Sum;
    }
}

__attribute__((noinline)) void deep(double *A, double *B, double *C) {
  EACH (I, 3)
    EACH (J, 3) {
      double Sum = 0;
      EACH (P, 2000)
        Sum += A[P * 3 + I] * B[P * 3 + J];
      C[I * 3 + J] = Sum;
    }
}

__attribute__((noinline)) void nest(int N, double *A, double *C) {
  // CHECK-DAG: c:[[@LINE+1]]:{{.*}} multiplications become
  EACH (I, N)
    EACH (J, N)
      EACH (K, N)
        EACH (L, N)
          C[I * N + J] += A[I * N + K] * A[K * N + L] * A[L * N + J];
}

double A[200 * 200], C[3][200 * 200];
volatile int Large = 200, Small = 20;
static char Stack[256 * 1024];
static ucontext_t Top, Fiber;

static void work(void) {
  turned(Large, A, A, C[0]);
  deep(A, A, C[1]);
  nest(Small, A, C[2]);
}

int main(void) {
  EACH (I, 200 * 200)
    A[I] = 1;
  memset(Stack, 0x5a, sizeof(Stack));
  getcontext(&Fiber);
  Fiber.uc_stack = (stack_t){.ss_sp = Stack, .ss_size = sizeof(Stack)};
  Fiber.uc_link = &Top;
  makecontext(&Fiber, work, 0);
  swapcontext(&Top, &Fiber);
  EACH (I, (int)sizeof(Stack) - 8192 - 256)
    if (Stack[I] != 0x5a)
      return 1;
  return 2 * (C[0][77] != 200 || C[1][8] != 2000 || C[2][77] != 400);
}
