; RUN: %opt -passes=chainfold-commute -S %s | FileCheck %s

declare i1 @use(...)
declare i32 @personality(...)

; Each invariant term is joined outside every loop in which it does not change.
; CHECK-LABEL: @nest(
; CHECK:      entry:
; CHECK-NEXT:   [[AB:%.*]] = call i32 @llvm.smax.i32(i32 %a, i32 %b)
; CHECK:      outer:
; CHECK:        [[ABY:%.*]] = call i32 @llvm.smax.i32(i32 [[AB]], i32 %y)
; CHECK:      inner:
; CHECK-NEXT:   %x = load
; CHECK-NEXT:   %m = call i32 @llvm.smax.i32(i32 [[ABY]], i32 %x)
define void @nest(i32 %a, i32 %b, ptr %p) {
entry:
  br label %outer
outer:
  %y = load i32, ptr %p
  br label %inner
inner:
  %x = load i32, ptr %p
  %0 = call i32 @llvm.smax.i32(i32 %a, i32 %x)
  %1 = call i32 @llvm.smax.i32(i32 %0, i32 %y)
  %m = call i32 @llvm.smax.i32(i32 %1, i32 %b)
  %again = call i1 (...) @use(i32 %m)
  br i1 %again, label %inner, label %outer
}

; The value comes back through two phis.
; CHECK-LABEL: @carried_last(
; CHECK: [[XY:%.*]] = xor i32 %x, %y
; CHECK: [[ALL:%.*]] = xor i32 [[XY]], 7
; CHECK: %next = xor i32 %older, [[ALL]]
define void @carried_last(ptr %p, ptr %q) {
entry:
  br label %loop
loop:
  %old = phi i32 [ 0, %entry ], [ %next, %loop ]
  %older = phi i32 [ 1, %entry ], [ %old, %loop ]
  %x = load i32, ptr %p
  %y = load i32, ptr %q
  %0 = xor i32 %older, %x
  %1 = xor i32 %0, 7
  %next = xor i32 %1, %y
  call i1 (...) @use(i32 %next)
  br label %loop
}

; The only block before the second loop is the body of the first.
; CHECK-LABEL: @not_into_another_loop(
; CHECK-NOT: mul
; CHECK: second:
; CHECK-COUNT-2: mul
define void @not_into_another_loop(i32 %a, i32 %b, ptr %p) {
entry:
  br label %first
first:
  %again = call i1 (...) @use()
  br i1 %again, label %first, label %second
second:
  %x = load i32, ptr %p
  %0 = mul i32 %a, %x
  %m = mul i32 %0, %b
  call i1 (...) @use(i32 %m)
  br label %second
}

; CHECK-LABEL: @invoke_before_loop(
; CHECK-NOT: xor
; CHECK: loop:
; CHECK-COUNT-2: xor
define void @invoke_before_loop(i1 %a) personality ptr @personality {
entry:
  %b = invoke i1 (...) @use() to label %loop unwind label %pad
loop:
  %x = call i1 (...) @use()
  %0 = xor i1 %a, %x
  %m = xor i1 %0, %b
  call i1 (...) @use(i1 %m)
  br label %loop
pad:
  %error = landingpad { ptr, i32 } cleanup
  ret void
}

; CHECK-LABEL: @irreducible(
; CHECK: [[AB:%.*]] = add i32 %a, %b
; CHECK: %m = add i32 [[AB]], %i
define void @irreducible(i32 %a, i32 %b, i1 %c) {
entry:
  br i1 %c, label %one, label %two
one:
  %i = phi i32 [ 0, %entry ], [ %j, %two ]
  %0 = add i32 %a, %i
  %m = add i32 %0, %b
  br label %two
two:
  %j = phi i32 [ 0, %entry ], [ %m, %one ]
  br label %one
}
