// A build for any x86-64 has kernels for newer CPUs too. All give the bits of the
// loops, in constructors and threads as well.
// REQUIRES: x86_64, qemu-x86_64
//
// RUN: clang -O2 -pthread %s -o %t.stock && %t.stock > %t.expected
// RUN: %clang -O2 -pthread -Werror -Wframe-larger-than=4096 %s -o %t
// RUN: %t | diff - %t.expected
// RUN: for cpu in qemu64 SandyBridge Haswell Haswell,-xsave Haswell,-fma; do \
// RUN:   qemu-x86_64 -cpu $cpu %t 2>/dev/null | diff - %t.expected || exit; done
// RUN: %clang -O2 -pthread -fsanitize=address,undefined %s -o %t.checked
// RUN: %t.checked | diff - %t.expected
//
// The user's flags rule versions out.
// DEFINE: %{names} = -O2 -c %s -o %t.o && llvm-nm %t.o | FileCheck %s
// RUN: %clang %{names} --check-prefixes=ANY,AVX2,AVX512 --implicit-check-not=__cpu
// RUN: %clang -march=haswell %{names} --check-prefixes=ANY,AVX512 --implicit-check-not=avx2
// RUN: %clang -mno-avx512f %{names} --check-prefixes=ANY,AVX2 --implicit-check-not=avx512
// RUN: %clang -mprefer-vector-width=256 %{names} --check-prefixes=ANY,AVX2 --implicit-check-not=avx512
// RUN: for flag in -mno-avx -mprefer-vector-width=128 -ffreestanding -march=skylake-avx512 \
// RUN:   "-mcmodel=kernel -fno-pic" "-mllvm -chainfold-disable=dispatch"; do \
// RUN:   %clang $flag %{names} --check-prefix=ANY --implicit-check-not=.avx || exit; done
// ANY-DAG: chainfold.kernel.{{[0-9a-f]+$}}
// AVX2-DAG: W chainfold.kernel.{{.*}}.avx2
// AVX512-DAG: W chainfold.kernel.{{.*}}.avx512
//
// Where the written loops stay, old CPUs run them. Only the general product has
// a version for those.
// RUN: %clang %{names} --check-prefix=OLD --implicit-check-not=baseline
// OLD-COUNT-3: chainfold.kernel.{{copy|tiles|transpose}}.f32.{{.*}}.baseline
// OLD: chainfold.modern
//
// Two files share their kernels, and a library exports none.
// RUN: %clang -O2 -fPIC -c %s -o %t.first.o
// RUN: %clang -O2 -fPIC -c %s -o %t.second.o -Dmultiply=times -Dtranspose=flip -Dmain=other
// RUN: clang -shared %t.first.o %t.second.o -o %t.so
// RUN: llvm-nm -j %t.first.o | grep chainfold > %t.names
// RUN: llvm-nm -j %t.so | grep chainfold | diff - %t.names
// RUN: llvm-nm -D %t.so | not grep chainfold
// RUN: clang %t.so -pthread -o %t.linked && %t.linked | diff - %t.expected

#include "Inputs/multiply.h"
#include <pthread.h>
#include <stdio.h>

enum { N = 37, THREADS = 4 };

__attribute__((noinline)) void transpose(int rows, int columns, const float *in,
                                         float *out) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++)
      out[j * rows + i] = in[i * columns + j] * 0.3f + 0.7f;
}

static struct Job {
  float a[N * N], b[N * N], c[N * N];
} jobs[THREADS + 1];
static volatile int size = N;

static void *work(void *given) {
  struct Job *job = given;
  for (int i = 0; i < N * N; i++)
    job->a[i] = (float)(i % 17 - 8 + (job - jobs)) / 7;
  transpose(size, size, job->a, job->b);
  multiply(size, job->a, job->b, job->c);
  return NULL;
}

__attribute__((constructor)) static void early(void) { work(&jobs[THREADS]); }

int main(void) {
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++)
    pthread_create(&threads[i], NULL, work, &jobs[i]);
  for (int i = 0; i < THREADS; i++)
    pthread_join(threads[i], NULL);
  for (int job = 0; job <= THREADS; job++)
    for (int i = 0; i < N * N; i++)
      printf("%a\n", jobs[job].c[i]);
}
