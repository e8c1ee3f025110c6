; A profile must not make the runs of a hot loop look cold.
; RUN: %opt -passes='require<profile-summary>,function(chainfold-unflatten,loop-vectorize)' \
; RUN:   -force-vector-width=4 -S %s | FileCheck %s

; CHECK-LABEL: @few_calls(
; CHECK: load <4 x float>
define void @few_calls(ptr %out, ptr %bias, i64 %count, i64 %n) !prof !0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %r = urem i64 %i, %n
  %from = getelementptr inbounds float, ptr %bias, i64 %r
  %x = load float, ptr %from
  %y = fmul float %x, %x
  %to = getelementptr inbounds float, ptr %out, i64 %i
  store float %y, ptr %to
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %exit, !prof !1
exit:
  ret void
}

!llvm.module.flags = !{!2}

!0 = !{!"function_entry_count", i64 2}
!1 = !{!"branch_weights", i32 100000000, i32 2}
!2 = !{i32 1, !"ProfileSummary", !3}
!3 = !{!4, !5, !6, !7, !8, !9, !10, !11}
!4 = !{!"ProfileFormat", !"InstrProf"}
!5 = !{!"TotalCount", i64 101000002}
!6 = !{!"MaxCount", i64 100000000}
!7 = !{!"MaxInternalCount", i64 100000000}
!8 = !{!"MaxFunctionCount", i64 2}
!9 = !{!"NumCounts", i64 3}
!10 = !{!"NumFunctions", i64 2}
!11 = !{!"DetailedSummary", !12}
!12 = !{!13, !14}
!13 = !{i32 990000, i64 100000000, i32 1}
!14 = !{i32 999999, i64 1000000, i32 2}
