; RUN: %opt -passes=chainfold-commute -S %s | FileCheck %s

declare void @use(...)

; CHECK-LABEL: @one_shape(
; CHECK-DAG: [[AB:%.*]] = mul i32 %a, %b
; CHECK-DAG: [[CD:%.*]] = mul i32 %c, %d
; CHECK:     [[ALL:%.*]] = mul i32 [[AB]], [[CD]]
; CHECK:     %x = mul i32 [[ALL]], 15
define i32 @one_shape(i32 %a, i32 %b, i32 %c, i32 %d) {
  %1 = mul nsw i32 %d, 3
  %2 = mul nsw i32 %1, %a
  %3 = mul nsw i32 5, %2
  %4 = mul nsw i32 %3, %c
  %x = mul nsw i32 %4, %b
  ret i32 %x
}

; CHECK-LABEL: @repeats(
; CHECK-NEXT: %sum = sub i8 0, %b
; CHECK-NEXT: [[MIN:%.*]] = call i8 @llvm.smin.i8(i8 %a, i8 %b)
; CHECK-NEXT: @use(i8 %sum, i8 %b, i8 [[MIN]], i8 0)
define void @repeats(i8 %a, i8 %b) {
  %1 = sub i8 %a, %b
  %sum = sub i8 %1, %a
  %2 = xor i8 %a, %b
  %xor = xor i8 %2, %a
  %3 = call i8 @llvm.smin.i8(i8 %b, i8 %a)
  %min = call i8 @llvm.smin.i8(i8 %3, i8 %b)
  %4 = and i8 %a, 3
  %5 = and i8 %4, %b
  %and = and i8 %5, 12
  call void (...) @use(i8 %sum, i8 %xor, i8 %min, i8 %and)
  ret void
}

; CHECK-LABEL: @flags_that_hold(
; CHECK: add nuw i8 %a, %b
; CHECK: add nuw i8 %c,
; CHECK: or disjoint i8 %a, %b
; CHECK: or disjoint i8 %c,
; CHECK: mul i8 %a, %b
; CHECK: mul i8 %c,
; CHECK: fadd reassoc nsz contract half %x, %y
; CHECK: fadd reassoc nsz contract half %z,
define void @flags_that_hold(i8 %a, i8 %b, i8 %c, half %x, half %y, half %z) {
  %1 = add nuw nsw i8 %b, %c
  %add = add nuw i8 %1, %a
  %2 = or disjoint i8 %b, %c
  %or = or disjoint i8 %2, %a
  %3 = mul nuw i8 %b, %c
  %mul = mul nuw i8 %3, %a
  %4 = fadd fast half %y, %z
  %fadd = fadd reassoc nsz contract ninf half %4, %x
  call void (...) @use(i8 %add, i8 %or, i8 %mul, half %fadd)
  ret void
}

; CHECK-LABEL: @needs_permission(
; CHECK-NEXT: fadd reassoc double %b, %c
; CHECK-NEXT: fadd reassoc double %a,
; CHECK-NEXT: @llvm.maxnum.f64(double %b, double %c)
; CHECK-NEXT: @llvm.maxnum.f64(double %a,
; CHECK-NEXT: @llvm.maximum.f64(double %a, double %b)
; CHECK-NEXT: @llvm.maximum.f64(double %c,
define void @needs_permission(double %a, double %b, double %c) {
  %1 = fadd reassoc double %b, %c
  %x = fadd reassoc double %1, %a
  %2 = call double @llvm.maxnum.f64(double %b, double %c)
  %y = call double @llvm.maxnum.f64(double %2, double %a)
  %3 = call double @llvm.maximum.f64(double %b, double %c)
  %z = call double @llvm.maximum.f64(double %3, double %a)
  call void (...) @use(double %x, double %y, double %z)
  ret void
}

; x - x is not zero for an infinity, and constants that overflow stay apart.
; CHECK-LABEL: @real_constants(
; CHECK-NEXT: %folded = fadd reassoc nsz double %a, -1.0
; CHECK-NEXT: %same = fsub reassoc nsz double %a, %a
; CHECK-NEXT: [[T:%.*]] = fmul reassoc nsz double %a, 1.0{{0*}}e+300
; CHECK-NEXT: fmul reassoc nsz double [[T]], 1.0{{0*}}e+300
define void @real_constants(double %a) {
  %1 = fadd reassoc nsz double 2.0, %a
  %folded = fsub reassoc nsz double %1, 3.0
  %same = fsub reassoc nsz double %a, %a
  %2 = fmul reassoc nsz double %a, 1.0e300
  %large = fmul reassoc nsz double %2, 1.0e300
  call void (...) @use(double %folded, double %same, double %large)
  ret void
}

; CHECK-LABEL: @reuse_drops_flags(
; CHECK-NEXT: [[S:%.*]] = add i32 %b, %c
; CHECK-NEXT: %x = sub i32 [[S]], %a
; CHECK-NEXT: @use(i32 [[S]], i32 %x)
define void @reuse_drops_flags(i32 %a, i32 %b, i32 %c) {
  %s = add nsw i32 %b, %c
  %t = sub i32 %b, %a
  %x = add i32 %t, %c
  call void (...) @use(i32 %s, i32 %x)
  ret void
}

; %x is poison if %c is, although %c cancels. So it must not stand for %y.
; CHECK-LABEL: @cancelled_poison(
; CHECK: [[Y:%.*]] = xor i8 %a, %b
; CHECK: ret i8 [[Y]]
define i8 @cancelled_poison(i8 %a, i8 %b, i8 %c) {
  %s = xor i8 %a, %c
  %t = xor i8 %b, %c
  %x = xor i8 %s, %t
  call void (...) @use(i8 %s, i8 %t, i8 %x)
  %y = xor i8 %a, %b
  ret i8 %y
}

; Neither branch dominates the other.
; CHECK-LABEL: @siblings(
; CHECK: left:
; CHECK-COUNT-2: and i8
; CHECK: right:
; CHECK-COUNT-2: and i8
define i8 @siblings(i8 %a, i8 %b, i8 %c, i1 %p) {
  br i1 %p, label %left, label %right
left:
  %t = and i8 %a, %b
  %x = and i8 %t, %c
  ret i8 %x
right:
  %u = and i8 %c, %b
  %y = and i8 %u, %a
  ret i8 %y
}

; None of these is one associative and commutative operation.
; CHECK-LABEL: @lookalikes(
; CHECK-NEXT: select i1 %q, i1 %p, i1 false
; CHECK-NEXT: @llvm.sadd.sat.i8(i8 %b, i8 %c)
; CHECK-NEXT: @llvm.sadd.sat.i8(i8 %a,
; CHECK-NEXT: @llvm.umax.i8(i8 %b, i8 %c)
; CHECK-NEXT: @llvm.smax.i8(i8 %a,
define void @lookalikes(i1 %p, i1 %q, i8 %a, i8 %b, i8 %c) {
  %and = select i1 %q, i1 %p, i1 false
  %1 = call i8 @llvm.sadd.sat.i8(i8 %b, i8 %c)
  %sum = call i8 @llvm.sadd.sat.i8(i8 %1, i8 %a)
  %2 = call i8 @llvm.umax.i8(i8 %b, i8 %c)
  %max = call i8 @llvm.smax.i8(i8 %2, i8 %a)
  call void (...) @use(i1 %and, i8 %sum, i8 %max)
  ret void
}
