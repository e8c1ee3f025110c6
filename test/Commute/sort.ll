; RUN: %opt -passes=chainfold-commute -S %s | FileCheck %s

@first = global i32 0
@second = global i32 0
declare void @use(...)
declare i32 @next()

; CHECK-LABEL: @classes(
; CHECK: fadd double %a, %b
; CHECK: fmul double %b, %n
; CHECK: fmul double %n, 2.0
; CHECK: fsub double %b, %a
define void @classes(double %a, double %b) {
  %n = fneg double %a
  %w = fadd double %b, %a
  %x = fmul double %n, %b
  %y = fmul double 2.0, %n
  %z = fsub double %b, %a
  ret void
}

; CHECK-LABEL: @names_then_ancestry(
; CHECK: and i32 %ashr, %udiv
; CHECK: or i32 %of_a, %of_b
define void @names_then_ancestry(i32 %a, i32 %b) {
  %udiv = udiv i32 %a, %b
  %ashr = ashr i32 %b, 1
  %x = and i32 %udiv, %ashr
  %of_b = shl i32 %ashr, %b
  %of_a = shl i32 %ashr, %a
  %y = or i32 %of_b, %of_a
  ret void
}

; CHECK-LABEL: @comparisons(
; CHECK: icmp sgt <2 x i8> %a, %b
; CHECK: fcmp nnan uge float %x, 1.0
; CHECK: icmp ugt <2 x i8> %a, %a
; CHECK: icmp ugt ptr %p, @first
; CHECK: icmp eq ptr @first, null
define void @comparisons(<2 x i8> %a, <2 x i8> %b, float %x, ptr %p) {
  %c1 = icmp slt <2 x i8> %b, %a
  %c2 = fcmp nnan ule float 1.0, %x
  %c3 = icmp ult <2 x i8> %a, %a
  %c4 = icmp ult ptr @first, %p
  %c5 = icmp eq ptr null, @first
  ret void
}

; Attributes move with their arguments. An addend stays where it is.
; CHECK-LABEL: @intrinsics(
; CHECK: @llvm.fma.f32(float %y, float noundef %z, float %x)
; CHECK: @llvm.maxnum.f32(float %x, float %y)
; CHECK: @llvm.sadd.sat.nxv2i8(<vscale x 2 x i8> %u, <vscale x 2 x i8> %v)
; CHECK: @llvm.umul.with.overflow.i256(i256 %a, i256 3)
; CHECK: @llvm.usub.sat.i256(i256 3, i256 %a)
define void @intrinsics(float %x, float %y, float %z, <vscale x 2 x i8> %u, <vscale x 2 x i8> %v, i256 %a) {
  %1 = call float @llvm.fma.f32(float noundef %z, float %y, float %x)
  %2 = call float @llvm.maxnum.f32(float %y, float %x)
  %3 = call <vscale x 2 x i8> @llvm.sadd.sat.nxv2i8(<vscale x 2 x i8> %v, <vscale x 2 x i8> %u)
  %4 = call {i256, i1} @llvm.umul.with.overflow.i256(i256 3, i256 %a)
  %5 = call i256 @llvm.usub.sat.i256(i256 3, i256 %a)
  ret void
}

; Values that look alike go by position, and symbols by name.
; CHECK-LABEL: @twins(
; CHECK: add i32 %early, %late
; CHECK: mul i32 %one, %two
define void @twins() {
  %early = call i32 @next()
  %late = call i32 @next()
  %x = add i32 %late, %early
  %two = load i32, ptr @second
  %one = load i32, ptr @first
  %y = mul i32 %two, %one
  ret void
}

; CHECK-LABEL: @cycles(
; CHECK: %k = mul i32 %i, %j
; CHECK: %self = add i32 %other, %self
define i32 @cycles(i32 %a, i1 %again) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %a, %entry ], [ %j, %loop ], [ %self, %dead ]
  %j = phi i32 [ 1, %entry ], [ %k, %loop ], [ %other, %dead ]
  %k = mul i32 %j, %i
  br i1 %again, label %loop, label %exit
dead:
  %self = add i32 %other, %self
  %other = add i32 %self, %k
  br label %loop
exit:
  ret i32 %k
}

; CHECK-LABEL: @strict(
; CHECK: add i32 %b, %a
define i32 @strict(i32 %a, i32 %b) strictfp {
  %x = add i32 %b, %a
  ret i32 %x
}
