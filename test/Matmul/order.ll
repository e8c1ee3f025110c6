; RUN: %opt -passes='chainfold-matmul<cost=flops>' -S %s | FileCheck %s
; RUN: %opt -passes='print<chainfold-matmul<cost=flops>>' -disable-output %s 2>&1 | FileCheck %s --check-prefix=PRINT

; PRINT-LABEL: Chain in function 'textbook'
; PRINT-NEXT: T1[i,j] = %a[i,k] * %b[k,j]
; PRINT: T5[i,j] = T4[i,k] * %f[k,j]
; PRINT-NEXT: written: ((((%a[30x35] * %b[35x15]) * %c[15x5]) * %d[5x10]) * %e[10x20]) * %f[20x25], cost 40500
; PRINT-NEXT: best:    (%a[30x35] * (%b[35x15] * %c[15x5])) * ((%d[5x10] * %e[10x20]) * %f[20x25]), cost 15125
; PRINT-NEXT: estimated gain 2.7x
; CHECK-LABEL: @textbook(
; CHECK-NEXT: [[BC:%.*]] = call reassoc {{.*}} %b, {{.*}} %c, i32 35, i32 15, i32 5)
; CHECK-NEXT: [[ABC:%.*]] = call reassoc {{.*}} %a, {{.*}} [[BC]], i32 30, i32 35, i32 5)
; CHECK-NEXT: [[DE:%.*]] = call reassoc {{.*}} %d, {{.*}} %e, i32 5, i32 10, i32 20)
; CHECK-NEXT: [[DEF:%.*]] = call reassoc {{.*}} [[DE]], {{.*}} %f, i32 5, i32 20, i32 25)
; CHECK-NEXT: %r = call reassoc {{.*}} [[ABC]], {{.*}} [[DEF]], i32 30, i32 5, i32 25)
; CHECK-NEXT: ret
define <750 x double> @textbook(<1050 x double> %a, <525 x double> %b, <75 x double> %c, <50 x double> %d, <200 x double> %e, <500 x double> %f) {
  %1 = call reassoc <450 x double> @llvm.matrix.multiply.v450f64.v1050f64.v525f64(<1050 x double> %a, <525 x double> %b, i32 30, i32 35, i32 15)
  %2 = call reassoc <150 x double> @llvm.matrix.multiply.v150f64.v450f64.v75f64(<450 x double> %1, <75 x double> %c, i32 30, i32 15, i32 5)
  %3 = call reassoc <300 x double> @llvm.matrix.multiply.v300f64.v150f64.v50f64(<150 x double> %2, <50 x double> %d, i32 30, i32 5, i32 10)
  %4 = call reassoc <600 x double> @llvm.matrix.multiply.v600f64.v300f64.v200f64(<300 x double> %3, <200 x double> %e, i32 30, i32 10, i32 20)
  %r = call reassoc <750 x double> @llvm.matrix.multiply.v750f64.v600f64.v500f64(<600 x double> %4, <500 x double> %f, i32 30, i32 20, i32 25)
  ret <750 x double> %r
}

; (A*B)^T * x = B^T * (A^T * x)
; CHECK-LABEL: @through_transpose(
; CHECK-NEXT: [[BT:%.*]] = call {{.*}}transpose{{.*}} %b, i32 4, i32 4)
; CHECK-NEXT: [[AT:%.*]] = call {{.*}}transpose{{.*}} %a, i32 4, i32 4)
; CHECK-NEXT: [[Y:%.*]] = call {{.*}} [[AT]], {{.*}} %x, i32 4, i32 4, i32 1)
; CHECK-NEXT: %r = call {{.*}} [[BT]], {{.*}} [[Y]], i32 4, i32 4, i32 1)
define <4 x half> @through_transpose(<16 x half> %a, <16 x half> %b, <4 x half> %x) {
  %ab = call fast <16 x half> @llvm.matrix.multiply.v16f16.v16f16.v16f16(<16 x half> %a, <16 x half> %b, i32 4, i32 4, i32 4)
  %t = call <16 x half> @llvm.matrix.transpose.v16f16(<16 x half> %ab, i32 4, i32 4)
  %r = call fast <4 x half> @llvm.matrix.multiply.v4f16.v16f16.v4f16(<16 x half> %t, <4 x half> %x, i32 4, i32 4, i32 1)
  ret <4 x half> %r
}

; CHECK-LABEL: @scalar_goes_to_the_smallest(
; CHECK: [[Y:%.*]] = call {{.*}} %b, {{.*}} %x, i32 2, i32 8, i32 1)
; CHECK: [[Z:%.*]] = fdiv reassoc <2 x float> [[Y]],
; CHECK-NEXT: %r = call {{.*}} %a, {{.*}} [[Z]], i32 8, i32 2, i32 1)
define <8 x float> @scalar_goes_to_the_smallest(<16 x float> %a, <16 x float> %b, <8 x float> %x, float %s) {
  %first = insertelement <64 x float> poison, float %s, i32 0
  %splat = shufflevector <64 x float> %first, <64 x float> poison, <64 x i32> zeroinitializer
  %ab = call reassoc <64 x float> @llvm.matrix.multiply.v64f32.v16f32.v16f32(<16 x float> %a, <16 x float> %b, i32 8, i32 2, i32 8)
  %scaled = fdiv reassoc <64 x float> %ab, %splat
  %r = call reassoc <8 x float> @llvm.matrix.multiply.v8f32.v64f32.v8f32(<64 x float> %scaled, <8 x float> %x, i32 8, i32 8, i32 1)
  ret <8 x float> %r
}

; A 4x4 result that is read as 2x8 is a leaf.
; CHECK-LABEL: @reshape_ends_the_chain(
; CHECK-NEXT: %ab = call {{.*}} %a, {{.*}} %b, i32 4, i32 4, i32 4)
; CHECK-NEXT: %r = call {{.*}} %ab, {{.*}} %x, i32 2, i32 8, i32 1)
define <2 x float> @reshape_ends_the_chain(<16 x float> %a, <16 x float> %b, <8 x float> %x) {
  %ab = call fast <16 x float> @llvm.matrix.multiply.v16f32.v16f32.v16f32(<16 x float> %a, <16 x float> %b, i32 4, i32 4, i32 4)
  %r = call fast <2 x float> @llvm.matrix.multiply.v2f32.v16f32.v8f32(<16 x float> %ab, <8 x float> %x, i32 2, i32 8, i32 1)
  ret <2 x float> %r
}

; CHECK-LABEL: @unfitting_transpose_ends_the_chain(
; CHECK-NEXT: %ab = call {{.*}} %a, {{.*}} %b, i32 4, i32 4, i32 4)
; CHECK-NEXT: %t = call {{.*}} %ab, i32 2, i32 8)
; CHECK-NEXT: %r = call {{.*}} %t, {{.*}} %x, i32 4, i32 4, i32 1)
define <4 x float> @unfitting_transpose_ends_the_chain(<16 x float> %a, <16 x float> %b, <4 x float> %x) {
  %ab = call fast <16 x float> @llvm.matrix.multiply.v16f32.v16f32.v16f32(<16 x float> %a, <16 x float> %b, i32 4, i32 4, i32 4)
  %t = call <16 x float> @llvm.matrix.transpose.v16f32(<16 x float> %ab, i32 2, i32 8)
  %r = call fast <4 x float> @llvm.matrix.multiply.v4f32.v16f32.v4f32(<16 x float> %t, <4 x float> %x, i32 4, i32 4, i32 1)
  ret <4 x float> %r
}

; CHECK-LABEL: @equal_costs_keep_the_order(
; CHECK-NEXT: %bc = call fast {{.*}} %b, {{.*}} %c,
; CHECK-NEXT: %r = call fast {{.*}} %a, {{.*}} %bc,
define <16 x float> @equal_costs_keep_the_order(<16 x float> %a, <16 x float> %b, <16 x float> %c) {
  %bc = call fast <16 x float> @llvm.matrix.multiply.v16f32.v16f32.v16f32(<16 x float> %b, <16 x float> %c, i32 4, i32 4, i32 4)
  %r = call fast <16 x float> @llvm.matrix.multiply.v16f32.v16f32.v16f32(<16 x float> %a, <16 x float> %bc, i32 4, i32 4, i32 4)
  ret <16 x float> %r
}

; CHECK-LABEL: @repeated_part(
; CHECK-NEXT: [[AB:%.*]] = call {{.*}} %a, {{.*}} %b,
; CHECK-NEXT: %r = call {{.*}} [[AB]], {{.*}} [[AB]],
define <16 x float> @repeated_part(<16 x float> %a, <16 x float> %b) {
  %ab = call fast <16 x float> @llvm.matrix.multiply.v16f32.v16f32.v16f32(<16 x float> %a, <16 x float> %b, i32 4, i32 4, i32 4)
  %aba = call fast <16 x float> @llvm.matrix.multiply.v16f32.v16f32.v16f32(<16 x float> %ab, <16 x float> %a, i32 4, i32 4, i32 4)
  %r = call fast <16 x float> @llvm.matrix.multiply.v16f32.v16f32.v16f32(<16 x float> %aba, <16 x float> %b, i32 4, i32 4, i32 4)
  ret <16 x float> %r
}

; CHECK-LABEL: @common_factor(
; CHECK-NEXT: [[SUM:%.*]] = fsub {{.*}} %b, %c
; CHECK-NEXT: %r = call {{.*}} %a, {{.*}} [[SUM]],
define <16 x float> @common_factor(<16 x float> %a, <16 x float> %b, <16 x float> %c) {
  %ab = call fast <16 x float> @llvm.matrix.multiply.v16f32.v16f32.v16f32(<16 x float> %a, <16 x float> %b, i32 4, i32 4, i32 4)
  %ac = call fast <16 x float> @llvm.matrix.multiply.v16f32.v16f32.v16f32(<16 x float> %a, <16 x float> %c, i32 4, i32 4, i32 4)
  %r = fsub fast <16 x float> %ab, %ac
  ret <16 x float> %r
}
