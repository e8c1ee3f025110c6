; RUN: %opt -passes='chainfold-commute<schedule>' -S %s | FileCheck %s
; RUN: %opt -passes='chainfold-commute<schedule>,mergefunc' -S %s | FileCheck %s --check-prefix=MERGED

declare void @may_throw() memory(none)
declare ptr @callee(ptr, i32)

; MERGED: call void @spelled_{{forwards|backwards}}(
define void @spelled_forwards(ptr noalias %in, ptr noalias %out, i32 %a, i32 %b) {
  %x = load i32, ptr %in
  %part = add nsw i32 %x, %a
  %sum = add nsw i32 %part, %b
  store i32 %sum, ptr %out
  %in1 = getelementptr i32, ptr %in, i64 1
  %y = load i32, ptr %in1
  %product = mul i32 %y, %a
  %out1 = getelementptr i32, ptr %out, i64 1
  store i32 %product, ptr %out1
  ret void
}

define void @spelled_backwards(ptr noalias %in, ptr noalias %out, i32 %a, i32 %b) {
  %out1 = getelementptr i32, ptr %out, i64 1
  %in1 = getelementptr i32, ptr %in, i64 1
  %y = load i32, ptr %in1
  %x = load i32, ptr %in
  %product = mul i32 %a, %y
  store i32 %product, ptr %out1
  %part = add nsw i32 %b, %a
  %sum = add nsw i32 %part, %x
  store i32 %sum, ptr %out
  ret void
}

; CHECK-LABEL: @may_alias(
; CHECK-NEXT: %before = load
; CHECK-NEXT: store i32 2, ptr %q
; CHECK-NEXT: store i32 1, ptr %p
; CHECK-NEXT: %after = load
define i32 @may_alias(ptr %p, ptr %q, ptr %r) {
  %before = load i32, ptr %r
  store i32 2, ptr %q
  store i32 1, ptr %p
  %after = load i32, ptr %r
  %x = sub i32 %after, %before
  ret i32 %x
}

; CHECK-LABEL: @barriers(
; CHECK-NEXT: store i32 2, ptr %q
; CHECK-NEXT: call void @may_throw()
; CHECK-NEXT: %plain = load i32
; CHECK-NEXT: %volatile = load volatile
; CHECK-NEXT: %quotient = udiv
; CHECK-NEXT: store i32 %quotient, ptr %p
define void @barriers(ptr noalias %p, ptr noalias %q) {
  store i32 2, ptr %q
  call void @may_throw()
  %plain = load i32, ptr %q
  %volatile = load volatile i32, ptr %p
  %quotient = udiv i32 %volatile, %plain
  store i32 %quotient, ptr %p
  ret void
}

; CHECK-LABEL: @ending(
; CHECK-NEXT: %unused = add
; CHECK-NEXT: musttail call
; CHECK-NEXT: ret
define ptr @ending(ptr %p, i32 %a) {
  %unused = add i32 %a, 1
  %result = musttail call ptr @callee(ptr %p, i32 %a)
  ret ptr %result
}
