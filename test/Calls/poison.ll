; What is computed early or in another order keeps no flag that holds only
; where the source computed it.
; RUN: %opt -chainfold-reorder-calls -chainfold-disable=kernels -passes=chainfold-matmul -S %s | FileCheck %s

target triple = "x86_64-unknown-linux-gnu"

declare void @cblas_dgemm(i32, i32, i32, i32, i32, i32, double, ptr, i32, ptr, i32, double, ptr, i32) nounwind

; The size is in range, and its quotient exact, only where %wanted holds.
; CHECK-LABEL: @early_copy(
; CHECK-NOT: {{ exact |!range|!noundef}}
; CHECK: [[EARLY:%.+]] = ashr i32 %{{.*}}, 1{{$}}
; CHECK: freeze i32 [[EARLY]]
; CHECK-NOT: {{ exact |!range|!noundef}}
; CHECK: call void @cblas_dgemm(i32 102, i32 111, i32 111, i32 100, i32 100, i32 4,
; CHECK: ashr exact
; CHECK: call void @cblas_dgemm({{.*}}, ptr %b,
define void @early_copy(ptr %a, ptr %b, ptr %c, ptr noalias %d, ptr noalias dereferenceable(4) align 4 %size, i1 %wanted) nounwind {
  %t = alloca [10000 x double]
  call void @cblas_dgemm(i32 102, i32 111, i32 111, i32 100, i32 100, i32 4, double 1.0, ptr %a, i32 100, ptr %b, i32 4, double 0.0, ptr %t, i32 100)
  br i1 %wanted, label %second, label %exit
second:
  %twice = load i32, ptr %size, !range !{i32 2, i32 100}, !noundef !{}
  %n = ashr exact i32 %twice, 1
  call void @cblas_dgemm(i32 102, i32 111, i32 111, i32 100, i32 %n, i32 100, double 1.0, ptr %t, i32 100, ptr %c, i32 100, double 0.0, ptr %d, i32 100)
  br label %exit
exit:
  ret void
}

; A*B + A*C does not overflow, but B + C may.
; CHECK-LABEL: @factored_integers(
; CHECK-NOT: {{nsw|nuw}}
; CHECK: add <16 x i32>
; CHECK-NEXT: call {{.*}}matrix.multiply
; CHECK-NEXT: ret
define <16 x i32> @factored_integers(<16 x i32> noundef %a, <16 x i32> noundef %b, <16 x i32> noundef %c) {
  %ab = call <16 x i32> @llvm.matrix.multiply.v16i32.v16i32.v16i32(<16 x i32> %a, <16 x i32> %b, i32 4, i32 4, i32 4)
  %ac = call <16 x i32> @llvm.matrix.multiply.v16i32.v16i32.v16i32(<16 x i32> %a, <16 x i32> %c, i32 4, i32 4, i32 4)
  %r = add nsw nuw <16 x i32> %ab, %ac
  ret <16 x i32> %r
}

; A*B is finite, but B*x may not be.
; CHECK-LABEL: @new_intermediate(
; CHECK-NOT: {{fast|nnan|ninf}}
; CHECK: matrix.multiply{{.*}} %b, <4 x float> %x,
; CHECK-NOT: {{fast|nnan|ninf}}
; CHECK: ret
define <4 x float> @new_intermediate(<16 x float> %a, <16 x float> %b, <4 x float> %x) {
  %ab = call fast <16 x float> @llvm.matrix.multiply.v16f32.v16f32.v16f32(<16 x float> %a, <16 x float> %b, i32 4, i32 4, i32 4)
  %r = call fast <4 x float> @llvm.matrix.multiply.v4f32.v16f32.v4f32(<16 x float> %ab, <4 x float> %x, i32 4, i32 4, i32 1)
  ret <4 x float> %r
}
