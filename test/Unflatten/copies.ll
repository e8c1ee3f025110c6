; RUN: %opt -passes=chainfold-unflatten -S %s -o %t
; RUN: FileCheck %s < %t
; RUN: %opt -passes=chainfold-unflatten -S %t | diff - <(opt -S %t)
; RUN: %opt -passes=chainfold-unflatten -data-layout=E-p:32:32-n32 -S %s | FileCheck %s
; RUN: %opt -passes=chainfold-unflatten -debug-counter=chainfold-unflatten=99 -S %s \
; RUN:   | FileCheck %s --check-prefix=OFF
; OFF-NOT: chainfold.unflattened

; The loop does not divide when %n is 0, so no test may. A division that is not
; in every iteration gets no counters. The 32-bit loop needs no 64-bit division.
; CHECK-LABEL: @guarded(
; CHECK-NOT: {{div|rem}} i
; CHECK: br i1 {{.*}}, label %run.preheader
; CHECK-NOT: {{(div|rem) i64|counted}}
; CHECK: srem i32 %i,
define void @guarded(ptr %out, i32 %count, i32 %n, i1 %divides) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %divides, label %divide, label %latch
divide:
  %r = srem i32 %i, %n
  store volatile i32 %r, ptr %out
  br label %latch
latch:
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; Each copy has the loop's metadata under an ID of its own. Counters could not
; be vectorised as it asks, so short runs get a prepared divisor.
; CHECK-LABEL: @metadata(
; CHECK-NOT: .counted
; CHECK: label %loop.run, !llvm.loop [[SPLIT:![0-9]+]]
; CHECK: label %loop.prepared{{.*}}, !llvm.loop [[FALLBACK:![0-9]+]]
define i64 @metadata(ptr %x, i64 %count, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %added, %loop ]
  %r = urem i64 %i, %n
  %p = getelementptr i64, ptr %x, i64 %r
  %v = load i64, ptr %p
  %added = add i64 %sum, %v
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %exit, !llvm.loop !0
exit:
  ret i64 %added
}

; CHECK-LABEL: @unrotated(
; CHECK: body.run:
define void @unrotated(ptr %out, i32 %count, i32 %n) {
entry:
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp slt i32 %i, %count
  br i1 %more, label %body, label %exit
body:
  %q = sdiv i32 %i, %n
  store volatile i32 %q, ptr %out
  %next = add nsw i32 %i, 1
  br label %test
exit:
  ret void
}

; CHECK-LABEL: @throwing(
; CHECK: invoke void @use(i32 %digit
; CHECK: landingpad
define i32 @throwing(ptr %out, i1 %rare, i32 %count, i32 %n) personality ptr @personality {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %r = srem i32 %i, %n
  store volatile i32 %r, ptr %out
  br i1 %rare, label %call, label %latch, !prof !2
call:
  invoke void @use(i32 %r) to label %latch unwind label %caught
latch:
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %count
  br i1 %more, label %loop, label %exit
caught:
  %pad = landingpad { ptr, i32 } cleanup
  ret i32 %r
exit:
  ret i32 -1
}

; A frozen index may not keep a value that its digits do not stand for.
; CHECK-LABEL: @frozen(
; CHECK: loop.run:
; CHECK-NOT: freeze
; CHECK: br i1
define void @frozen(ptr %out, i32 %start, i32 %count, i32 %n) {
entry:
  br label %loop
loop:
  %k = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = add nuw i32 %k, %start
  %i = freeze i32 %sum
  %r = srem i32 %i, %n
  store volatile i32 %i, ptr %out
  store volatile i32 %r, ptr %out
  %next = add nsw i32 %k, 1
  %more = icmp slt i32 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

declare void @use(i32)
declare i32 @personality(...)

; CHECK-DAG: [[FORCED:![0-9]+]] = !{!"llvm.loop.vectorize.enable", i1 true}
; CHECK-DAG: [[SPLIT]] = distinct !{[[SPLIT]], [[FORCED]],
; CHECK-DAG: [[FALLBACK]] = distinct !{[[FALLBACK]], [[FORCED]],
!2 = !{!"branch_weights", i32 1, i32 1000}
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.vectorize.enable", i1 true}
