; RUN: %opt -passes=chainfold-reshape -S %s | FileCheck %s

; CHECK-LABEL: @unknown_stride(
; CHECK-NOT: .load
; CHECK: ret <6 x i32> %x
define <6 x i32> @unknown_stride(<6 x i32> %x, ptr %p, i64 %s, ptr noalias %other) {
  call void @llvm.matrix.column.major.store.v6i32.i64(<6 x i32> %x, ptr %p, i64 %s, i1 false, i32 2, i32 3)
  store i32 0, ptr %other
  br label %next
next:
  %r = call <6 x i32> @llvm.matrix.column.major.load.v6i32.i64(ptr %p, i64 %s, i1 false, i32 2, i32 3)
  ret <6 x i32> %r
}

; CHECK-LABEL: @one_row(
; CHECK: [[R:%.*]] = shufflevector <6 x i32> %x, <6 x i32> poison, <3 x i32> <i32 1, i32 3, i32 5>
; CHECK-NEXT: ret <3 x i32> [[R]]
define <3 x i32> @one_row(<6 x i32> %x, ptr %p) {
  call void @llvm.matrix.column.major.store.v6i32.i64(<6 x i32> %x, ptr %p, i64 7, i1 false, i32 2, i32 3)
  %q = getelementptr i32, ptr %p, i64 1
  %r = call <3 x i32> @llvm.matrix.column.major.load.v3i32.i64(ptr %q, i64 7, i1 false, i32 1, i32 3)
  ret <3 x i32> %r
}

; CHECK-LABEL: @patched(
; CHECK: [[R:%.*]] = insertelement <6 x i32> %x, i32 %v, i64 2
; CHECK-NEXT: ret <6 x i32> [[R]]
define <6 x i32> @patched(<6 x i32> %x, ptr %p, i32 %v) {
  call void @llvm.matrix.column.major.store.v6i32.i64(<6 x i32> %x, ptr %p, i64 7, i1 false, i32 2, i32 3)
  %q = getelementptr i32, ptr %p, i64 7
  store i32 %v, ptr %q
  %r = call <6 x i32> @llvm.matrix.column.major.load.v6i32.i64(ptr %p, i64 7, i1 false, i32 2, i32 3)
  ret <6 x i32> %r
}

; CHECK-LABEL: @written_back(
; CHECK-NEXT: ret void
define void @written_back(ptr %p) {
  %x = call <6 x i32> @llvm.matrix.column.major.load.v6i32.i64(ptr %p, i64 7, i1 false, i32 2, i32 3)
  call void @llvm.matrix.column.major.store.v6i32.i64(<6 x i32> %x, ptr %p, i64 7, i1 false, i32 2, i32 3)
  ret void
}

; Each access after the first differs from its predecessor in one way.
; CHECK-LABEL: @keep(
; CHECK: %other_stride = call
; CHECK: %volatile = call
; CHECK: %misaligned = call
; CHECK: %clobbered = call
; CHECK-NEXT: store i8
; CHECK-NEXT: call void @llvm.matrix.column.major.store
define void @keep(<6 x i32> %x, ptr %p, ptr %q, i64 %s, i64 %t) {
  call void @llvm.matrix.column.major.store.v6i32.i64(<6 x i32> %x, ptr %p, i64 %s, i1 false, i32 2, i32 3)
  %other_stride = call <6 x i32> @llvm.matrix.column.major.load.v6i32.i64(ptr %p, i64 %t, i1 false, i32 2, i32 3)
  %volatile = call <6 x i32> @llvm.matrix.column.major.load.v6i32.i64(ptr %p, i64 %s, i1 true, i32 2, i32 3)
  call void @llvm.matrix.column.major.store.v6i32.i64(<6 x i32> %x, ptr %p, i64 2, i1 false, i32 2, i32 3)
  %odd = getelementptr i8, ptr %p, i64 2
  store i32 0, ptr %odd, align 1
  %misaligned = call <6 x i32> @llvm.matrix.column.major.load.v6i32.i64(ptr %p, i64 2, i1 false, i32 2, i32 3)
  store i8 0, ptr %q
  %clobbered = call <6 x i32> @llvm.matrix.column.major.load.v6i32.i64(ptr %p, i64 2, i1 false, i32 2, i32 3)
  store i8 1, ptr %q
  call void @llvm.matrix.column.major.store.v6i32.i64(<6 x i32> %clobbered, ptr %p, i64 2, i1 false, i32 2, i32 3)
  call void @use(<6 x i32> %other_stride, <6 x i32> %volatile, <6 x i32> %misaligned)
  ret void
}

; The first load is poison for some contents, and the second is not.
; CHECK-LABEL: @ranged_load(
; CHECK: %all = call
define <3 x i32> @ranged_load(ptr %p) {
  %small = load <3 x i32>, ptr %p, !range !{i32 0, i32 10}
  %all = call <3 x i32> @llvm.matrix.column.major.load.v3i32.i64(ptr %p, i64 3, i1 false, i32 3, i32 1)
  %both = shufflevector <3 x i32> %small, <3 x i32> %all, <3 x i32> <i32 0, i32 4, i32 5>
  ret <3 x i32> %both
}

declare void @use(<6 x i32>, <6 x i32>, <6 x i32>)
declare <3 x i32> @llvm.matrix.column.major.load.v3i32.i64(ptr, i64, i1, i32, i32)
declare <6 x i32> @llvm.matrix.column.major.load.v6i32.i64(ptr, i64, i1, i32, i32)
declare void @llvm.matrix.column.major.store.v6i32.i64(<6 x i32>, ptr, i64, i1, i32, i32)
