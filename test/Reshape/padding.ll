; A lane that the result does not need may hold anything, which would raise
; floating-point flags.
; RUN: %opt -passes=chainfold-reshape -S %s | FileCheck %s

; CHECK-LABEL: @integers(
; CHECK-NEXT: mul <4 x i32> %x, %y
; CHECK-NEXT: ret
define <4 x i32> @integers(<4 x i32> %x, <4 x i32> %y) {
  %a = shufflevector <4 x i32> %x, <4 x i32> poison, <3 x i32> <i32 2, i32 1, i32 0>
  %b = shufflevector <4 x i32> %y, <4 x i32> poison, <3 x i32> <i32 2, i32 1, i32 0>
  %q = mul <3 x i32> %a, %b
  %r = shufflevector <3 x i32> %q, <3 x i32> poison, <4 x i32> <i32 2, i32 1, i32 0, i32 poison>
  ret <4 x i32> %r
}

; CHECK-LABEL: @reals(
; CHECK: fdiv <3 x float>
define <4 x float> @reals(<4 x float> %x, <4 x float> %y) {
  %a = shufflevector <4 x float> %x, <4 x float> poison, <3 x i32> <i32 2, i32 1, i32 0>
  %b = shufflevector <4 x float> %y, <4 x float> poison, <3 x i32> <i32 2, i32 1, i32 0>
  %q = fdiv <3 x float> %a, %b
  %r = shufflevector <3 x float> %q, <3 x float> poison, <4 x i32> <i32 2, i32 1, i32 0, i32 poison>
  ret <4 x float> %r
}
