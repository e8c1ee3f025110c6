// A part of an index is no larger than the whole, and so does not wrap.
// RUN: %clang -O2 -S -emit-llvm %s -o - | FileCheck %s %if llvm-22 %{ --check-prefixes=CHECK,SPLIT %}

typedef unsigned long long Index;

// CHECK-LABEL: @block_cyclic(
// CHECK-NEXT: ret i64 %0
Index block_cyclic(Index at, Index block, Index owners) {
  Index who = at / block % owners;
  Index where = at / block / owners * block + at % block;
  return (where / block * owners + who) * block + where % block;
}

// CHECK-LABEL: @without_one_digit(
// CHECK-NEXT: ret i64 %0
Index without_one_digit(Index x, Index a, Index b, Index c) {
  Index part = (x / a / b / c * b + x / a % b) * a + x % a;
  return ((part / a / b * c + x / a / b % c) * b + part / a % b) * a + part % a;
}

// A digit that is scaled by another extent may wrap.
// CHECK-LABEL: @scaled_too_far(
// CHECK: udiv
// CHECK: udiv
Index scaled_too_far(Index x, Index a, Index b) {
  return (x / a * b + x % b) / b;
}

// CHECK-LABEL: @minutes(
// CHECK-NEXT: ret i1 true
_Bool minutes(int s) { return s % 3600 / 60 == s / 60 % 60; }

// CHECK-LABEL: @larger_divisor(
// CHECK-NEXT: ret i1 false
_Bool larger_divisor(unsigned x) { return x / 200 > x / 7; }

// CHECK-LABEL: @lower_digits(
// CHECK-NEXT: ret i1 true
_Bool lower_digits(unsigned x) { return x % 10 <= x % 100; }

// CHECK-LABEL: @unrelated_remainders(
// CHECK: icmp
_Bool unrelated_remainders(unsigned x) { return x % 7 <= x % 100; }

// Older LLVMs keep both subscripts in one address.
// SPLIT-LABEL: @diagonal(
// SPLIT-NEXT: getelementptr {{.*}}[24 x i8], ptr %0, i64 %1
// SPLIT-NEXT: load
float diagonal(float (*m)[5], long long i) { return m[i][i]; }
