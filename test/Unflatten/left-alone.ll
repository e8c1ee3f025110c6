; RUN: opt -S %s -o %t
; RUN: %opt -passes=chainfold-unflatten -pass-remarks-missed=chainfold -S %s 2> %t.remarks | diff %t -
; RUN: FileCheck %s < %t.remarks

; CHECK: loop keeps its divisions: the function is optimised for size
define void @small(ptr %out, i32 %count, i32 %n, i1 %rare) optsize {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %r = urem i32 %i, %n
  store volatile i32 %r, ptr %out
  %next = add nuw i32 %i, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK: loop keeps its divisions: it is cold
define void @unlikely(ptr %out, i32 %count, i32 %n, i1 %rare) {
entry:
  br i1 %rare, label %loop, label %exit, !prof !0
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %r = urem i32 %i, %n
  store volatile i32 %r, ptr %out
  %next = add nuw i32 %i, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK: loop keeps its divisions: it holds an instruction that cannot be copied
define void @convergent(ptr %out, i32 %count, i32 %n, i1 %rare) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %r = urem i32 %i, %n
  store volatile i32 %r, ptr %out
  call void @barrier()
  %next = add nuw i32 %i, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK: loop keeps its divisions: it divides vectors, or more than 64 bits
define void @wide(ptr %out, i128 %count, i128 %n, i1 %rare) {
entry:
  br label %loop
loop:
  %i = phi i128 [ 0, %entry ], [ %next, %loop ]
  %r = urem i128 %i, %n
  store volatile i128 %r, ptr %out
  %next = add nuw i128 %i, 1
  %more = icmp ult i128 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-NOT: remark
define void @strict(ptr %out, i32 %count, i32 %n, i1 %rare) strictfp {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %r = urem i32 %i, %n
  store volatile i32 %r, ptr %out
  %next = add nuw i32 %i, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

declare void @barrier() convergent

!0 = !{!"branch_weights", i32 1, i32 100000}
