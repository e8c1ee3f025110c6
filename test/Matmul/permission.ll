; RUN: %opt -passes='chainfold-matmul<cost=flops>' -S %s | FileCheck %s

; CHECK-LABEL: @one_strict_product(
; CHECK-NEXT: %ab = call <16 x float> {{.*}} %a, {{.*}} %b,
; CHECK-NEXT: %r = call fast {{.*}} %ab, {{.*}} %x,
define <4 x float> @one_strict_product(<16 x float> %a, <16 x float> %b, <4 x float> %x) {
  %ab = call <16 x float> @llvm.matrix.multiply.v16f32.v16f32.v16f32(<16 x float> %a, <16 x float> %b, i32 4, i32 4, i32 4)
  %r = call fast <4 x float> @llvm.matrix.multiply.v4f32.v16f32.v4f32(<16 x float> %ab, <4 x float> %x, i32 4, i32 4, i32 1)
  ret <4 x float> %r
}

; CHECK-LABEL: @strict_sum(
; CHECK: %r = fadd <16 x float> %ab, %ac
define <16 x float> @strict_sum(<16 x float> %a, <16 x float> %b, <16 x float> %c) {
  %ab = call fast <16 x float> @llvm.matrix.multiply.v16f32.v16f32.v16f32(<16 x float> %a, <16 x float> %b, i32 4, i32 4, i32 4)
  %ac = call fast <16 x float> @llvm.matrix.multiply.v16f32.v16f32.v16f32(<16 x float> %a, <16 x float> %c, i32 4, i32 4, i32 4)
  %r = fadd <16 x float> %ab, %ac
  ret <16 x float> %r
}

; CHECK-LABEL: @strictfp_function(
; CHECK-NEXT: %ab = call
define <4 x float> @strictfp_function(<16 x float> %a, <16 x float> %b, <4 x float> %x) strictfp {
  %ab = call fast <16 x float> @llvm.matrix.multiply.v16f32.v16f32.v16f32(<16 x float> %a, <16 x float> %b, i32 4, i32 4, i32 4) strictfp
  %r = call fast <4 x float> @llvm.matrix.multiply.v4f32.v16f32.v4f32(<16 x float> %ab, <4 x float> %x, i32 4, i32 4, i32 1) strictfp
  ret <4 x float> %r
}

; New products have the common flags, less nnan and ninf.
; CHECK-LABEL: @flags(
; CHECK-NEXT: = call reassoc contract <4 x float>
; CHECK-NEXT: %r = call reassoc contract <4 x float>
define <4 x float> @flags(<16 x float> %a, <16 x float> %b, <4 x float> %x) {
  %ab = call reassoc nnan ninf contract <16 x float> @llvm.matrix.multiply.v16f32.v16f32.v16f32(<16 x float> %a, <16 x float> %b, i32 4, i32 4, i32 4)
  %r = call fast <4 x float> @llvm.matrix.multiply.v4f32.v16f32.v4f32(<16 x float> %ab, <4 x float> %x, i32 4, i32 4, i32 1)
  ret <4 x float> %r
}

; Integers wrap, and an operand that may be undef is frozen.
; CHECK-LABEL: @integers(
; CHECK-NEXT: [[B:%.*]] = freeze <16 x i7> %b
; CHECK-NEXT: [[SUM:%.*]] = add <16 x i7> [[B]], %c
; CHECK-NEXT: %r = call {{.*}} %a, {{.*}} [[SUM]],
define <16 x i7> @integers(<16 x i7> noundef %a, <16 x i7> %b, <16 x i7> noundef %c) {
  %ab = call <16 x i7> @llvm.matrix.multiply.v16i7.v16i7.v16i7(<16 x i7> %a, <16 x i7> %b, i32 4, i32 4, i32 4)
  %ac = call <16 x i7> @llvm.matrix.multiply.v16i7.v16i7.v16i7(<16 x i7> %a, <16 x i7> %c, i32 4, i32 4, i32 4)
  %r = add nsw nuw <16 x i7> %ab, %ac
  ret <16 x i7> %r
}

; CHECK-LABEL: @identity_dropped(
; CHECK-NEXT: [[HP:%.*]] = call {{.*}} %h, {{.*}} %p, i32 1, i32 4, i32 4)
; CHECK-NEXT: [[KHP:%.*]] = call {{.*}} %k, {{.*}} [[HP]], i32 4, i32 1, i32 4)
; CHECK-NEXT: %r = fsub {{.*}} %p, [[KHP]]
define <16 x float> @identity_dropped(<4 x float> %k, <4 x float> %h, <16 x float> %p) {
  %kh = call fast <16 x float> @llvm.matrix.multiply.v16f32.v4f32.v4f32(<4 x float> %k, <4 x float> %h, i32 4, i32 1, i32 4)
  %gain = fsub fast <16 x float> <float 1.0, float 0.0, float 0.0, float 0.0, float 0.0, float 1.0, float 0.0, float 0.0, float 0.0, float 0.0, float 1.0, float 0.0, float 0.0, float 0.0, float 0.0, float 1.0>, %kh
  %r = call fast <16 x float> @llvm.matrix.multiply.v16f32.v16f32.v16f32(<16 x float> %gain, <16 x float> %p, i32 4, i32 4, i32 4)
  ret <16 x float> %r
}

; An infinity in P makes NaNs of the zeros in its column.
; CHECK-LABEL: @identity_kept(
; CHECK: %r = call reassoc nsz {{.*}} %gain, {{.*}} %p, i32 4, i32 4, i32 4)
define <16 x float> @identity_kept(<4 x float> %k, <4 x float> %h, <16 x float> %p) {
  %kh = call reassoc nsz <16 x float> @llvm.matrix.multiply.v16f32.v4f32.v4f32(<4 x float> %k, <4 x float> %h, i32 4, i32 1, i32 4)
  %gain = fsub reassoc nsz <16 x float> <float 1.0, float 0.0, float 0.0, float 0.0, float 0.0, float 1.0, float 0.0, float 0.0, float 0.0, float 0.0, float 1.0, float 0.0, float 0.0, float 0.0, float 0.0, float 1.0>, %kh
  %r = call reassoc nsz <16 x float> @llvm.matrix.multiply.v16f32.v16f32.v16f32(<16 x float> %gain, <16 x float> %p, i32 4, i32 4, i32 4)
  ret <16 x float> %r
}
