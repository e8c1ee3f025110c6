// Chunks of an "omp for collapse" loop start and end in the middle of runs. The
// runtime below hands out one chunk per call, so no OpenMP library is needed.
// RUN: %clang -O2 -fopenmp -Rpass=chainfold-unflatten -c %s -o %t.o 2>&1 | FileCheck %s
// RUN: clang %t.o -o %t
// RUN: %t

#include <stdint.h>

static int64_t chunk_first, chunk_last;
static int visits[2000], visited;

#define RUNTIME __attribute__((noinline, weak))
RUNTIME int __kmpc_global_thread_num(void *where) { return 0; }
RUNTIME void __kmpc_for_static_fini(void *where, int thread) {}
RUNTIME void __kmpc_barrier(void *where, int thread) {}
RUNTIME void __kmpc_for_static_init_8(void *where, int thread, int kind,
                                      int *is_last, int64_t *first,
                                      int64_t *last, int64_t *stride,
                                      int64_t step, int64_t size) {
  *first = chunk_first;
  *last = chunk_last;
}

__attribute__((noinline)) void visit(int nz, int ny, int nx) {
  // CHECK: remark: took 2 extents out of the loop by splitting it into runs
#pragma omp for collapse(3)
  for (int k = 0; k < nz; ++k)
    for (int j = 1; j <= ny; ++j)
      for (int i = 0; i < 2 * nx; i += 2)
        visits[visited++] = k * 10000 + j * 100 + i;
}

__attribute__((optnone)) static int check(int nz, int ny, int nx, int chunk) {
  visited = 0;
  for (chunk_first = 0; chunk_first < nz * ny * nx; chunk_first += chunk) {
    chunk_last = chunk_first + chunk - 1;
    visit(nz, ny, nx);
  }
  for (int p = 0; p < visited; ++p)
    if (visits[p] != p / nx / ny * 10000 + (p / nx % ny + 1) * 100 + p % nx * 2)
      return 0;
  return visited == nz * ny * nx;
}

int main(void) {
  for (int ny = 1; ny < 6; ++ny)
    for (int nx = 1; nx < 40; ++nx)
      for (int chunk = 1; chunk < 300; chunk += 7)
        if (!check(4, ny, nx, chunk))
          return 1;
  return 0;
}
