; RUN: %opt -passes=chainfold-unflatten -S %s | FileCheck %s

; Where the row is odd the address is poison, and unused. A pointer that started
; from that address would be wrong in the even rows after it.
; CHECK-LABEL: @address_is_sometimes_poison(
; CHECK-NOT:   %stepped
; CHECK:       {{^(loop|store)}}.run{{.*}}:
; CHECK-NOT:   %stepped
define void @address_is_sometimes_poison(ptr noalias %out, i64 %begin, i64 %end, i64 %width, i64 %pitch) {
entry:
  br label %loop
loop:
  %i = phi i64 [ %begin, %entry ], [ %next, %latch ]
  %row = udiv i64 %i, %width
  %column = urem i64 %i, %width
  %odd = or disjoint i64 %row, 1
  %offset = mul i64 %odd, %pitch
  %line = getelementptr i32, ptr %out, i64 %offset
  %parity = and i64 %row, 1
  %is.even = icmp ne i64 %parity, 1
  br i1 %is.even, label %store, label %latch
store:
  %address = getelementptr i32, ptr %line, i64 %column
  store i32 1, ptr %address
  br label %latch
latch:
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %end
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; A scope says nothing about two iterations, so each copy has its own.
; CHECK-LABEL: @scopes(
; CHECK:       noalias.scope.decl(metadata ![[FIRST:[0-9]+]])
; CHECK-NOT:   noalias.scope.decl(metadata ![[FIRST]])
define void @scopes(ptr %out, ptr %in, i64 %end, i64 %width) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  call void @llvm.experimental.noalias.scope.decl(metadata !0)
  %column = urem i64 %i, %width
  %from = getelementptr i32, ptr %in, i64 %column
  %to = getelementptr i32, ptr %out, i64 %i
  %value = load i32, ptr %from, !noalias !0
  store i32 %value, ptr %to, !alias.scope !0
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %end
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
