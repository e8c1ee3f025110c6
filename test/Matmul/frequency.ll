; RUN: %opt -passes='chainfold-matmul<cost=flops>' -S %s | FileCheck %s

; CHECK-LABEL: @hoisted(
; CHECK: call {{.*}} %a, {{.*}} %b,
; CHECK: loop:
; CHECK: call
; CHECK-NEXT: store
define void @hoisted(<16 x float> %a, <16 x float> %b, ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr <4 x float>, ptr %p, i64 %i
  %x = load <4 x float>, ptr %at
  %bx = call fast <4 x float> @llvm.matrix.multiply.v4f32.v16f32.v4f32(<16 x float> %b, <4 x float> %x, i32 4, i32 4, i32 1)
  %r = call fast <4 x float> @llvm.matrix.multiply.v4f32.v16f32.v4f32(<16 x float> %a, <4 x float> %bx, i32 4, i32 4, i32 1)
  store <4 x float> %r, ptr %at
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

; Hoisting would pay only after 16 iterations.
; CHECK-LABEL: @slow_payback(
; CHECK-NOT: call
; CHECK: loop:
; CHECK: call {{.*}} %b, {{.*}} %x,
define void @slow_payback(<256 x float> %a, <256 x float> %b, ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr <16 x float>, ptr %p, i64 %i
  %x = load <16 x float>, ptr %at
  %bx = call fast <16 x float> @llvm.matrix.multiply.v16f32.v256f32.v16f32(<256 x float> %b, <16 x float> %x, i32 16, i32 16, i32 1)
  %r = call fast <16 x float> @llvm.matrix.multiply.v16f32.v256f32.v16f32(<256 x float> %a, <16 x float> %bx, i32 16, i32 16, i32 1)
  store <16 x float> %r, ptr %at
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: @known_to_pay(
; CHECK: call {{.*}} %a, {{.*}} %b,
; CHECK: loop:
; CHECK: call
; CHECK-NEXT: store
define void @known_to_pay(<256 x float> %a, <256 x float> %b, ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr <16 x float>, ptr %p, i64 %i
  %x = load <16 x float>, ptr %at
  %bx = call fast <16 x float> @llvm.matrix.multiply.v16f32.v256f32.v16f32(<256 x float> %b, <16 x float> %x, i32 16, i32 16, i32 1)
  %r = call fast <16 x float> @llvm.matrix.multiply.v16f32.v256f32.v16f32(<256 x float> %a, <16 x float> %bx, i32 16, i32 16, i32 1)
  store <16 x float> %r, ptr %at
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, 100
  br i1 %more, label %loop, label %done
done:
  ret void
}

; The loop may be long, so what the program hoists stays there.
; CHECK-LABEL: @stays_hoisted(
; CHECK: call {{.*}} %a, {{.*}} %b,
; CHECK: loop:
; CHECK: call
; CHECK-NEXT: store
define void @stays_hoisted(<256 x float> %a, <256 x float> %b, ptr %p, i64 %n) {
entry:
  %ab = call fast <256 x float> @llvm.matrix.multiply.v256f32.v256f32.v256f32(<256 x float> %a, <256 x float> %b, i32 16, i32 16, i32 16)
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr <16 x float>, ptr %p, i64 %i
  %x = load <16 x float>, ptr %at
  %r = call fast <16 x float> @llvm.matrix.multiply.v16f32.v256f32.v16f32(<256 x float> %ab, <16 x float> %x, i32 16, i32 16, i32 1)
  store <16 x float> %r, ptr %at
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: @known_not_to_pay(
; CHECK-NOT: call
; CHECK: loop:
; CHECK: call {{.*}} %b, {{.*}} %x,
define void @known_not_to_pay(<256 x float> %a, <256 x float> %b, ptr %p, i64 %n) {
entry:
  %ab = call fast <256 x float> @llvm.matrix.multiply.v256f32.v256f32.v256f32(<256 x float> %a, <256 x float> %b, i32 16, i32 16, i32 16)
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr <16 x float>, ptr %p, i64 %i
  %x = load <16 x float>, ptr %at
  %r = call fast <16 x float> @llvm.matrix.multiply.v16f32.v256f32.v16f32(<256 x float> %ab, <16 x float> %x, i32 16, i32 16, i32 1)
  store <16 x float> %r, ptr %at
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, 3
  br i1 %more, label %loop, label %done
done:
  ret void
}

; Hoisting would grow the code.
; CHECK-LABEL: @for_size(
; CHECK-NOT: call
; CHECK: loop:
; CHECK: call {{.*}} %b, {{.*}} %x,
define void @for_size(<16 x float> %a, <16 x float> %b, ptr %p, i64 %n) optsize {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr <4 x float>, ptr %p, i64 %i
  %x = load <4 x float>, ptr %at
  %bx = call fast <4 x float> @llvm.matrix.multiply.v4f32.v16f32.v4f32(<16 x float> %b, <4 x float> %x, i32 4, i32 4, i32 1)
  %r = call fast <4 x float> @llvm.matrix.multiply.v4f32.v16f32.v4f32(<16 x float> %a, <4 x float> %bx, i32 4, i32 4, i32 1)
  store <4 x float> %r, ptr %at
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

; The result of an invoke exists only in its normal destination.
; CHECK-LABEL: @after_invoke(
; CHECK: ready:
; CHECK-NEXT: call {{.*}} %a, {{.*}} %b,
; CHECK: loop:
declare <16 x float> @make()
declare i32 @personality(...)
define void @after_invoke(<16 x float> %a, ptr %p, i64 %n) personality ptr @personality {
entry:
  %b = invoke <16 x float> @make() to label %ready unwind label %failed
failed:
  %pad = landingpad { ptr, i32 } cleanup
  ret void
ready:
  br label %loop
loop:
  %i = phi i64 [ 0, %ready ], [ %next, %loop ]
  %at = getelementptr <4 x float>, ptr %p, i64 %i
  %x = load <4 x float>, ptr %at
  %bx = call fast <4 x float> @llvm.matrix.multiply.v4f32.v16f32.v4f32(<16 x float> %b, <4 x float> %x, i32 4, i32 4, i32 1)
  %r = call fast <4 x float> @llvm.matrix.multiply.v4f32.v16f32.v4f32(<16 x float> %a, <4 x float> %bx, i32 4, i32 4, i32 1)
  store <4 x float> %r, ptr %at
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
