// What becomes of copies through temporaries, and that each keeps its result,
// also where the output overlaps the input.
//
// RUN: clang++ -O0 %s -o %t.stock && %t.stock > %t.expected
// RUN: %clangxx -O2 -Rpass=chainfold-matmul %s -o %t 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not="remark: computed"
// RUN: %t | diff - %t.expected

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

#define STYLE(Name) void Name(int M, int N, const float *In, float *Out)
#define EACH(I, Count) for (int I = 0; I < (Count); ++I)
using Buffer = std::vector<float>;

// Each vector has a path of its own for no elements.
STYLE(inverses) {
  Buffer T(M * N);
  EACH (I, M)
    EACH (J, N)
      T[J * M + I] = In[I * N + J];
  Buffer U(M * N);
  EACH (I, M * N)
    U[I] = T[I];
  Buffer V(M * N);
  EACH (I, M)
    EACH (J, N)
      V[I * N + J] = U[J * M + I];
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: computed {{[0-9]+}} steps as 1, ending with C[i] = A[i]
  EACH (I, M * N)
    Out[I] = V[I];
}

STYLE(sliced) {
  Buffer T(M * N);
  EACH (I, M)
    EACH (J, N)
      T[J * M + I] = In[I * N + J];
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: computed {{[0-9]+}} steps as 1
  EACH (I, (N - 1) * M)
    Out[I] = T[I + M];
}

STYLE(reversed) {
  Buffer T(2 * M * N);
  EACH (H, 2)
    EACH (I, M * N)
      T[H * M * N + I] = In[(1 - H) * M * N + I];
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: computed {{[0-9]+}} steps as 1
  EACH (H, 2)
    EACH (I, M)
      EACH (J, N)
        Out[(H * M + I) * N + J] = T[(H * M + M - 1 - I) * N + J];
}

STYLE(copiedOut) {
  Buffer T(M * N);
  EACH (I, M * N)
    T[I] = In[I];
  // CHECK-DAG: remark: computed {{[0-9]+}} steps as 1
  std::copy(T.begin(), T.end(), Out);
}

STYLE(copiedVector) {
  Buffer T(M * N);
  EACH (I, M)
    EACH (J, N)
      T[J * M + I] = In[I * N + J];
  Buffer U = T;
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: computed {{[0-9]+}} steps as 1
  EACH (I, M * N)
    Out[I] = U[I] + 1;
}

STYLE(flatIndex) {
  Buffer T(M * N);
  EACH (I, M * N)
    T[I] = In[I % M * N + I / M];
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: computed {{[0-9]+}} steps as 1
  EACH (I, M * N)
    Out[I] = T[I % N * M + I / N];
}

// Only a test shows that the extents agree.
__attribute__((noinline)) void reshape(int M, int N, int Count, const float *In,
                                       float *Out) {
  Buffer T(M * N);
  EACH (I, M)
    EACH (J, N)
      T[J * M + I] = In[I * N + J];
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: computed {{[0-9]+}} steps as 1
  EACH (I, Count)
    Out[I] = 2 * T[I];
}
STYLE(reshaped) { reshape(M, N, std::max(M * N - M % 2, 0), In, Out); }

STYLE(operand) {
  Buffer T(M * N);
  EACH (I, M)
    EACH (J, N)
      T[J * M + I] = In[I * N + J];
  // CHECK-DAG: cpp:[[@LINE+1]]:3: remark: computed {{[0-9]+}} steps as 1
  EACH (I, N)
    EACH (J, N) {
      float Sum = 0;
      EACH (K, M)
        Sum += T[I * M + K] * In[K * N + J];
      Out[I * N + J] = Sum;
    }
}

// Each element is dear, and read M times.
STYLE(readOften) {
  Buffer T(N);
  EACH (J, N)
    T[J] = 1 / (std::fabs(In[J]) + 1) + In[J + 1] / 4;
  EACH (I, M)
    EACH (J, N)
      Out[I * N + J] = T[J] * In[I];
}

int main() {
  constexpr int Size = 4000;
  static float Memory[2 * Size];
  for (STYLE((*volatile Style)) :
       {inverses, sliced, reversed, copiedOut, copiedVector, flatIndex,
        reshaped, operand, readOften})
    for (int M : {0, 1, 2, 17, 40})
      for (int N : {1, 3, 33})
        for (int Shift : {0, 5, Size}) {
          EACH (I, 2 * Size)
            Memory[I] = float(I % 7);
          Style(M, N, Memory, Memory + Shift);
          double Sum = 0;
          EACH (I, 2 * Size)
            Sum += double(Memory[I]) * (I % 101);
          printf("%a\n", Sum);
        }
}
