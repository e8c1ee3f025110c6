// Divisions behind branches and calls, and shapes that the default pipeline
// must pick out. Each function computes what it does without the plugin.
// RUN: %clang -O2 -S -emit-llvm %s -o %t.ll && FileCheck %s < %t.ll
// RUN: clang %t.ll -o %t && clang %s -o %t.stock && diff <(%t) <(%t.stock)
// RUN: %clang -O2 -g -fverify-intermediate-code -S -emit-llvm %s -o - \
// RUN:   | grep -v '#dbg_' | FileCheck %s
// RUN: %clang -O2 -fno-builtin -S -emit-llvm %s -o - \
// RUN:   | FileCheck %s --check-prefix=CALLS

#include <stdio.h>
#include <stdlib.h>

#define CASE __attribute__((noinline)) int
#define FLOOR(x, n) ((x) >= 0 ? (x) / (n) : -((-(x) + (n) - 1) / (n)))

static int floor_lowered(int x, int n) {
  if (x < 0)
    return (x - n + 1) / n;
  return x / n;
}

static int floor_corrected(int x, int n) {
  int q = x / n;
  if (x % n != 0 && (x < 0) != (n < 0))
    --q;
  return q;
}

static int modulo(int x, int n) { return x % n < 0 ? x % n + n : x % n; }

// CHECK-LABEL: @branches(
// CHECK-NEXT:  ret i32 %0
CASE branches(int x, int n) {
  int r = x % 6;
  return FLOOR(x, 6) * 6 + (r < 0 ? r + 6 : r);
}

// CHECK-LABEL: @branches_at_run_time(
// CHECK-NOT:   {{= [su](div|rem) }}
CASE branches_at_run_time(int x, int n) {
  __builtin_assume(x > -1000 && x < 1000 && n < 1000);
  return n > 0 ? floor_lowered(x, n) * n + modulo(x, n) : 0;
}

// CHECK-LABEL: @masked_test(
// CHECK-NEXT:  ashr i32 %0, 3
// CHECK-NEXT:  ret
CASE masked_test(int x, int n) { return floor_corrected(x, 8); }

// CHECK-LABEL: @library(
// CHECK-NEXT:  ret i32 %0
// CALLS-LABEL: @library(
// CALLS:       call {{.*}}@div(
CASE library(int x, int n) {
  div_t digits = div(x, n);
  return digits.quot * n + digits.rem;
}

// CHECK-LABEL: @library_members(
// CHECK-NOT:   call
CASE library_members(int x, int n) {
  return div(x, n).quot + 3 * div(x, n).rem + 5 * ldiv(x, n).quot +
         7 * lldiv(x, n).rem;
}

// CHECK-LABEL: @scaled_sum(
// CHECK-NEXT:  ret i32 %0
CASE scaled_sum(int x, int n) { return 3 * x + 2 * n - (x + n) * 2; }

// CHECK-LABEL: @nested_ceilings(
// CHECK:       udiv {{.*}}, 15
// CHECK-NOT:   udiv
CASE nested_ceilings(int x, int n) {
  return x >= 0 && x < 1000 ? ((x + 2) / 3 + 4) / 5 : 0;
}

// CHECK-LABEL: @digit_of_remainder(
// CHECK-NOT:   60{{$|,}}
CASE digit_of_remainder(int x, int n) { return x % 60 / 4 % 3; }

// CHECK-LABEL: @compared_quotient(
// CHECK-NOT:   udiv
CASE compared_quotient(int x, int n) {
  return (unsigned)x / (n & 255) < (x & 15);
}

// CHECK-LABEL: @main(
int main(void) {
  int (*cases[])(int, int) = {
      branches,        branches_at_run_time, masked_test,
      library,         library_members,      scaled_sum,
      nested_ceilings, digit_of_remainder,   compared_quotient};
  for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
    unsigned hash = 0;
    for (int x = -200; x <= 200; x++)
      for (int n = -9; n <= 9; n += 1 + (n == -1))
        hash = hash * 31 + cases[k](x, n);
    printf("%u\n", hash);
  }
}
