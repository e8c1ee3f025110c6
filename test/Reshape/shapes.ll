; RUN: %opt -passes=chainfold-reshape -S %s | FileCheck %s
; RUN: %opt -passes=chainfold-reshape -pass-remarks=chainfold -pass-remarks-analysis=chainfold -pass-remarks-missed=chainfold \
; RUN:   -disable-output %s 2>&1 | FileCheck %s --check-prefix=REMARK
; RUN: opt -S %s -o %t
; RUN: %opt -passes=chainfold-reshape -matrix-default-layout=row-major -S %s | diff %t -

; REMARK: replaced a load by the lanes that memory holds
; REMARK: composed lane moves: instructions went from 3 to 2
; REMARK: lane move left alone: it has more than 4096 lanes

; CHECK-LABEL: @column_to_row_between_products(
; CHECK: %t = call <2 x i32> @llvm.matrix.transpose
define <2 x i32> @column_to_row_between_products(<4 x i32> %a, <2 x i32> %x) {
  %ax = call <2 x i32> @llvm.matrix.multiply.v2i32.v4i32.v2i32(<4 x i32> %a, <2 x i32> %x, i32 2, i32 2, i32 1)
  %t = call <2 x i32> @llvm.matrix.transpose.v2i32(<2 x i32> %ax, i32 2, i32 1)
  %r = call <2 x i32> @llvm.matrix.multiply.v2i32.v2i32.v4i32(<2 x i32> %t, <4 x i32> %a, i32 1, i32 2, i32 2)
  ret <2 x i32> %r
}

; The lowering would move the transpose of a 3x2 matrix into a 2x3 product.
; CHECK-LABEL: @transpose_of_reshaped_product(
; CHECK: [[R:%.*]] = shufflevector <6 x i32> %ab, <6 x i32> poison, <6 x i32> <i32 0, i32 3, i32 1, i32 4, i32 2, i32 5>
; CHECK-NEXT: ret <6 x i32> [[R]]
define <6 x i32> @transpose_of_reshaped_product(<4 x i32> %a, <6 x i32> %b, ptr %p) {
  %ab = call <6 x i32> @llvm.matrix.multiply.v6i32.v4i32.v6i32(<4 x i32> %a, <6 x i32> %b, i32 2, i32 2, i32 3)
  store <6 x i32> %ab, ptr %p
  %l = call <6 x i32> @llvm.matrix.column.major.load.v6i32.i64(ptr %p, i64 3, i1 false, i32 3, i32 2)
  %r = call <6 x i32> @llvm.matrix.transpose.v6i32(<6 x i32> %l, i32 3, i32 2)
  ret <6 x i32> %r
}

; CHECK-LABEL: @transposed_operand(
; CHECK-NEXT: [[S:%.*]] = add <6 x i32> %x, %y
; CHECK-NEXT: [[T:%.*]] = call <6 x i32> @llvm.matrix.transpose.v6i32(<6 x i32> [[S]], i32 3, i32 2)
; CHECK-NEXT: @llvm.matrix.multiply{{.*}}(<4 x i32> %a, <6 x i32> [[T]],
define <6 x i32> @transposed_operand(<4 x i32> %a, <6 x i32> %x, <6 x i32> %y) {
  %xt = call <6 x i32> @llvm.matrix.transpose.v6i32(<6 x i32> %x, i32 3, i32 2)
  %yt = call <6 x i32> @llvm.matrix.transpose.v6i32(<6 x i32> %y, i32 3, i32 2)
  %s = add <6 x i32> %xt, %yt
  %r = call <6 x i32> @llvm.matrix.multiply.v6i32.v4i32.v6i32(<4 x i32> %a, <6 x i32> %s, i32 2, i32 2, i32 3)
  ret <6 x i32> %r
}

; CHECK-LABEL: @too_long(
; CHECK-NEXT: %r = shufflevector
define <5000 x i8> @too_long(<5000 x i8> %x) {
  %r = shufflevector <5000 x i8> %x, <5000 x i8> poison, <5000 x i32> zeroinitializer
  ret <5000 x i8> %r
}

declare <2 x i32> @llvm.matrix.transpose.v2i32(<2 x i32>, i32, i32)
declare <6 x i32> @llvm.matrix.transpose.v6i32(<6 x i32>, i32, i32)
declare <2 x i32> @llvm.matrix.multiply.v2i32.v4i32.v2i32(<4 x i32>, <2 x i32>, i32, i32, i32)
declare <2 x i32> @llvm.matrix.multiply.v2i32.v2i32.v4i32(<2 x i32>, <4 x i32>, i32, i32, i32)
declare <6 x i32> @llvm.matrix.multiply.v6i32.v4i32.v6i32(<4 x i32>, <6 x i32>, i32, i32, i32)
declare <6 x i32> @llvm.matrix.column.major.load.v6i32.i64(ptr, i64, i1, i32, i32)
