; A product gets no kernel in a function that a profile has never seen run.
; RUN: %opt -passes=chainfold-matmul -S %s | FileCheck %s --check-prefix=COLD
; RUN: sed 's/"function_entry_count", i64 0/"function_entry_count", i64 9/' %s \
; RUN:   | %opt -passes=chainfold-matmul -S | FileCheck %s --check-prefix=HOT
; COLD-NOT: chainfold
; HOT: call {{.*}}@chainfold.kernel

target datalayout = "e-m:e-i64:64-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

define void @apply(ptr noalias %y, ptr noalias %a, ptr noalias %x) !prof !0 {
entry:
  br label %row
row:
  %i = phi i64 [ 0, %entry ], [ %i.next, %done ]
  br label %term
term:
  %j = phi i64 [ 0, %row ], [ %j.next, %term ]
  %sum = phi double [ 0.0, %row ], [ %sum.next, %term ]
  %at.a = getelementptr inbounds [64 x double], ptr %a, i64 %j, i64 %i
  %at.x = getelementptr inbounds double, ptr %x, i64 %j
  %left = load double, ptr %at.a
  %right = load double, ptr %at.x
  %product = fmul double %left, %right
  %sum.next = fadd double %sum, %product
  %j.next = add nuw nsw i64 %j, 1
  %more.j = icmp ult i64 %j.next, 64
  br i1 %more.j, label %term, label %done
done:
  %at.y = getelementptr inbounds double, ptr %y, i64 %i
  store double %sum.next, ptr %at.y
  %i.next = add nuw nsw i64 %i, 1
  %more.i = icmp ult i64 %i.next, 64
  br i1 %more.i, label %row, label %exit
exit:
  ret void
}

!0 = !{!"function_entry_count", i64 0}
