; RUN: %opt -passes=chainfold-reshape -mtriple=x86_64 -mattr=+avx2 -S %s | FileCheck %s
; RUN: %opt -passes=chainfold-reshape -S %s | FileCheck %s
; RUN: %opt -passes=chainfold-reshape -data-layout=E-p:32:32 -S %s | FileCheck %s

; CHECK-LABEL: @transpose_twice(
; CHECK-NEXT: ret <6 x half> %x
define <6 x half> @transpose_twice(<6 x half> %x) {
  %a = call <6 x half> @llvm.matrix.transpose.v6f16(<6 x half> %x, i32 2, i32 3)
  %r = call <6 x half> @llvm.matrix.transpose.v6f16(<6 x half> %a, i32 3, i32 2)
  ret <6 x half> %r
}

; CHECK-LABEL: @two_transposes_are_a_third(
; CHECK-NEXT: [[R:%.*]] = call <8 x i32> @llvm.matrix.transpose.v8i32(<8 x i32> %x, i32 4, i32 2)
; CHECK-NEXT: ret <8 x i32> [[R]]
define <8 x i32> @two_transposes_are_a_third(<8 x i32> %x) {
  %a = call <8 x i32> @llvm.matrix.transpose.v8i32(<8 x i32> %x, i32 2, i32 4)
  %r = call <8 x i32> @llvm.matrix.transpose.v8i32(<8 x i32> %a, i32 2, i32 4)
  ret <8 x i32> %r
}

; CHECK-LABEL: @one_column(
; CHECK-NEXT: ret <8 x i32> %x
define <8 x i32> @one_column(<8 x i32> %x) {
  %r = call <8 x i32> @llvm.matrix.transpose.v8i32(<8 x i32> %x, i32 8, i32 1)
  ret <8 x i32> %r
}

; An undef lane does not become poison.
; CHECK-LABEL: @constant(
; CHECK-NEXT: ret <8 x i32> <i32 0, i32 2, i32 4, i32 6, i32 1, i32 undef, i32 5, i32 poison>
define <8 x i32> @constant() {
  %r = call <8 x i32> @llvm.matrix.transpose.v8i32(<8 x i32> <i32 0, i32 1, i32 2, i32 undef, i32 4, i32 5, i32 6, i32 poison>, i32 2, i32 4)
  ret <8 x i32> %r
}

; CHECK-LABEL: @splat(
; CHECK-NOT: call
; CHECK: ret <8 x i32> %splat
define <8 x i32> @splat(i32 %s, ptr %p) {
  %one = insertelement <8 x i32> poison, i32 %s, i32 0
  %splat = shufflevector <8 x i32> %one, <8 x i32> poison, <8 x i32> zeroinitializer
  store <8 x i32> %splat, ptr %p
  %r = call <8 x i32> @llvm.matrix.transpose.v8i32(<8 x i32> %splat, i32 2, i32 4)
  ret <8 x i32> %r
}

; CHECK-LABEL: @extract(
; CHECK-NEXT: [[R:%.*]] = extractelement <8 x i32> %x, i64 2
; CHECK-NEXT: ret i32 [[R]]
define i32 @extract(<8 x i32> %x) {
  %a = call <8 x i32> @llvm.matrix.transpose.v8i32(<8 x i32> %x, i32 2, i32 4)
  %r = extractelement <8 x i32> %a, i1 true
  ret i32 %r
}

; CHECK-LABEL: @pointers(
; CHECK-NEXT: ret <2 x ptr addrspace(1)> %x
define <2 x ptr addrspace(1)> @pointers(<2 x ptr addrspace(1)> %x) {
  %a = shufflevector <2 x ptr addrspace(1)> %x, <2 x ptr addrspace(1)> poison, <2 x i32> <i32 1, i32 0>
  %e = extractelement <2 x ptr addrspace(1)> %a, i32 0
  %r = insertelement <2 x ptr addrspace(1)> %x, ptr addrspace(1) %e, i32 1
  ret <2 x ptr addrspace(1)> %r
}

; CHECK-LABEL: @bits(
; CHECK-NEXT: ret i8 %x
define i8 @bits(i8 %x) {
  %a = bitcast i8 %x to <8 x i1>
  %b = shufflevector <8 x i1> %a, <8 x i1> poison, <8 x i32> <i32 4, i32 5, i32 6, i32 7, i32 0, i32 1, i32 2, i32 3>
  %c = bitcast <8 x i1> %b to <2 x i4>
  %d = shufflevector <2 x i4> %c, <2 x i4> poison, <2 x i32> <i32 1, i32 0>
  %r = bitcast <2 x i4> %d to i8
  ret i8 %r
}

; CHECK-LABEL: @around_operations(
; CHECK-NEXT: [[A:%.*]] = call nnan <8 x float> @llvm.fabs.v8f32(<8 x float> %x)
; CHECK-NEXT: [[C:%.*]] = fcmp olt <8 x float> [[A]], <float 0.0{{.*}}, float 2.0{{.*}}, float 4.0
; CHECK-NEXT: [[R:%.*]] = zext <8 x i1> [[C]] to <8 x i32>
; CHECK-NEXT: ret <8 x i32> [[R]]
define <8 x i32> @around_operations(<8 x float> %x) {
  %t = call <8 x float> @llvm.matrix.transpose.v8f32(<8 x float> %x, i32 4, i32 2)
  %a = call nnan <8 x float> @llvm.fabs.v8f32(<8 x float> %t)
  %c = fcmp olt <8 x float> %a, <float 0.0, float 1.0, float 2.0, float 3.0, float 4.0, float 5.0, float 6.0, float 7.0>
  %z = zext <8 x i1> %c to <8 x i32>
  %r = call <8 x i32> @llvm.matrix.transpose.v8i32(<8 x i32> %z, i32 2, i32 4)
  ret <8 x i32> %r
}

; CHECK-LABEL: @hoisted(
; CHECK-NEXT: [[S:%.*]] = sub nsw <8 x i32> %x, %y
; CHECK-NEXT: [[R:%.*]] = call <8 x i32> @llvm.matrix.transpose.v8i32(<8 x i32> [[S]], i32 2, i32 4)
; CHECK-NEXT: ret <8 x i32> [[R]]
define <8 x i32> @hoisted(<8 x i32> %x, <8 x i32> %y) {
  %a = call <8 x i32> @llvm.matrix.transpose.v8i32(<8 x i32> %x, i32 2, i32 4)
  %b = call <8 x i32> @llvm.matrix.transpose.v8i32(<8 x i32> %y, i32 2, i32 4)
  %r = sub nsw <8 x i32> %a, %b
  ret <8 x i32> %r
}

; Neither result pays by itself. Only the flag that both halves have is kept.
; CHECK-LABEL: @network(
; CHECK-NEXT: [[X:%.*]] = add nsw <4 x i32> %x, %x
; CHECK-NEXT: [[Y:%.*]] = add nsw <4 x i32> %y, %y
; CHECK-NEXT: store <4 x i32> [[X]]
; CHECK-NEXT: ret <4 x i32> [[Y]]
define <4 x i32> @network(<4 x i32> %x, <4 x i32> %y, ptr %p) {
  %even = shufflevector <4 x i32> %x, <4 x i32> %y, <4 x i32> <i32 0, i32 2, i32 4, i32 6>
  %odd = shufflevector <4 x i32> %x, <4 x i32> %y, <4 x i32> <i32 1, i32 3, i32 5, i32 7>
  %e = add nuw nsw <4 x i32> %even, %even
  %o = add nsw <4 x i32> %odd, %odd
  %low = shufflevector <4 x i32> %e, <4 x i32> %o, <4 x i32> <i32 0, i32 4, i32 1, i32 5>
  %high = shufflevector <4 x i32> %e, <4 x i32> %o, <4 x i32> <i32 2, i32 6, i32 3, i32 7>
  store <4 x i32> %low, ptr %p
  ret <4 x i32> %high
}

; The instruction after %b dies with the phi.
; CHECK-LABEL: @dead_phi(
; CHECK-NOT: phi
; CHECK: store <2 x i8> %x
define void @dead_phi(<2 x i8> %x, ptr %p) {
entry:
  br label %loop
loop:
  %carried = phi <2 x i8> [ %x, %entry ], [ %next, %loop ]
  %a = shufflevector <2 x i8> %x, <2 x i8> %carried, <3 x i32> <i32 0, i32 2, i32 1>
  %b = shufflevector <3 x i8> %a, <3 x i8> poison, <2 x i32> <i32 0, i32 2>
  %next = add <2 x i8> %x, %x
  store <2 x i8> %b, ptr %p
  br label %loop
}

; CHECK-LABEL: @keep_poison_out_of_divisor(
; CHECK: %q = udiv <4 x i32> %a, %b
define <4 x i32> @keep_poison_out_of_divisor(<4 x i32> %x, <4 x i32> %y) {
  %a = shufflevector <4 x i32> %x, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  %b = shufflevector <4 x i32> %y, <4 x i32> poison, <4 x i32> <i32 0, i32 1, i32 1, i32 0>
  %q = udiv <4 x i32> %a, %b
  %r = shufflevector <4 x i32> %q, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 poison, i32 poison>
  ret <4 x i32> %r
}

; CHECK-LABEL: @keep_scalable_and_unknown_lanes(
; CHECK-NEXT: %a = shufflevector
; CHECK-NEXT: %e = extractelement
; CHECK-NEXT: %b = insertelement
; CHECK-NEXT: %r = extractelement
define i32 @keep_scalable_and_unknown_lanes(<vscale x 4 x i32> %x, <4 x i32> %y, i32 %i) {
  %a = shufflevector <vscale x 4 x i32> %x, <vscale x 4 x i32> poison, <vscale x 4 x i32> zeroinitializer
  %e = extractelement <vscale x 4 x i32> %a, i32 1
  %b = insertelement <4 x i32> %y, i32 %e, i32 %i
  %r = extractelement <4 x i32> %b, i32 1
  ret i32 %r
}

; CHECK-LABEL: @keep_unreachable_cycle(
; CHECK: %a = shufflevector <2 x i8> %a
define void @keep_unreachable_cycle() {
  ret void
dead:
  %a = shufflevector <2 x i8> %a, <2 x i8> poison, <2 x i32> <i32 1, i32 0>
  br label %dead
}

declare <6 x half> @llvm.matrix.transpose.v6f16(<6 x half>, i32, i32)
declare <8 x i32> @llvm.matrix.transpose.v8i32(<8 x i32>, i32, i32)
declare <8 x float> @llvm.matrix.transpose.v8f32(<8 x float>, i32, i32)
declare <8 x float> @llvm.fabs.v8f32(<8 x float>)
