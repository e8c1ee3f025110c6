; Like terms, values that exist already and stranded constants.
; RUN: %opt -passes=chainfold-commute -S %s -o %t.ll && FileCheck %s < %t.ll
; RUN: chainfold-refines %s %t.ll
; RUN: %if llvm-22 %{ %opt -passes='optimizer-last-callbacks<O2>' -S %s -o %t.last.ll \
; RUN:   && FileCheck %s < %t.last.ll && chainfold-refines %s %t.last.ll %}
target triple = "x86_64-unknown-linux-gnu"

; CHECK-LABEL: @collect(
; CHECK-DAG: [[X:%.*]] = mul i8 %x, 41
; CHECK-DAG: [[Y:%.*]] = mul i8 %y, 12
; CHECK-NEXT: sub i8 [[X]], [[Y]]
; CHECK-NEXT: ret
define i8 @collect(i8 %x, i8 %y) {
  %a = mul nsw i8 %x, 53
  %s = add nsw i8 %x, %y
  %b = mul nsw i8 %s, 12
  %r = sub nsw i8 %a, %b
  ret i8 %r
}

; (x - y) * 4 + y * 4 + ~x + 1 is x * 3, but that would be a new multiplication.
; CHECK-LABEL: @no_new_multiplication(
; CHECK-NOT: mul
define i8 @no_new_multiplication(i8 %x, i8 %y) {
  %d = sub i8 %x, %y
  %a = shl i8 %d, 2
  %b = shl i8 %y, 2
  %s = add i8 %a, %b
  %not = xor i8 %x, -1
  %t = add i8 %s, %not
  %r = add i8 %t, 1
  ret i8 %r
}

; CHECK-LABEL: @cancel_through_shift(
; CHECK-NEXT: [[R:%.*]] = shl i8 %x, 2
; CHECK-NEXT: ret i8 [[R]]
define i8 @cancel_through_shift(i8 %x, i8 %y) {
  %d = sub i8 %x, %y
  %a = shl i8 %d, 2
  %b = shl i8 %y, 2
  %r = add i8 %a, %b
  ret i8 %r
}

; The value that is reused may overflow where the tree does not.
; CHECK-LABEL: @span(
; CHECK-NEXT: [[END:%.*]] = add i8 %last, 1
; CHECK: %n = sub i8 [[END]], %first
define i8 @span(ptr %end, i8 %first, i8 %last) {
  %e = add nsw i8 %last, 1
  store i8 %e, ptr %end
  %d = sub i8 %last, %first
  %n = add i8 %d, 1
  ret i8 %n
}

; CHECK-LABEL: @negated_term(
; CHECK: %n = sub i8 %last, %before
define i8 @negated_term(ptr %p, i8 %first, i8 %last) {
  %before = add i8 %first, -1
  store i8 %before, ptr %p
  %d = sub i8 %last, %first
  %n = add i8 %d, 1
  ret i8 %n
}

; CHECK-LABEL: @shifted_term(
; CHECK-NEXT: %c = shl i8 %columns, 3
; CHECK-NEXT: %a = mul i8 %rows, %c
define i8 @shifted_term(ptr %all, i8 %rows, i8 %columns) {
  %r = shl i8 %rows, 3
  %a = mul i8 %r, %columns
  store i8 %a, ptr %all
  %c = shl nuw i8 %columns, 3
  ret i8 %c
}

; CHECK-LABEL: @shifted_product(
; CHECK-NEXT: %c = shl i8 %columns, 3
; CHECK-NEXT: [[ALL:%.*]] = mul i8 %rows, %c
; CHECK-NEXT: store i8 [[ALL]]
define i8 @shifted_product(ptr %all, i8 %rows, i8 %columns) {
  %m = mul i8 %rows, %columns
  %a = shl i8 %m, 3
  store i8 %a, ptr %all
  %c = shl i8 %columns, 3
  ret i8 %c
}

; CHECK-LABEL: @low_bits_are_zero(
; CHECK: [[T:%.*]] = add i8 %s, 5
; CHECK-NEXT: %r = or i8 %rest, [[T]]
define i8 @low_bits_are_zero(i8 %rest, i8 %n) {
  %s = shl i8 %n, 2
  %t = add i8 %s, 4
  %o = or i8 %rest, %t
  %r = or i8 %o, 1
  ret i8 %r
}

; CHECK-LABEL: @low_bits_are_unknown(
; CHECK: add i8 %n, 4
; CHECK-COUNT-2: or i8
define i8 @low_bits_are_unknown(i8 %rest, i8 %n) {
  %t = add i8 %n, 4
  %o = or i8 %rest, %t
  %r = or i8 %o, 1
  ret i8 %r
}

; CHECK-LABEL: @mask_and_flip(
; CHECK-NEXT: [[M:%.*]] = or i8 %b, 1
; CHECK-NEXT: %r = xor i8 %a, [[M]]
define i8 @mask_and_flip(i8 %a, i8 %b) {
  %m = and i8 %b, -2
  %x = xor i8 %a, %m
  %r = xor i8 %x, 1
  ret i8 %r
}

; CHECK-LABEL: @choice(
; CHECK-NEXT: [[S:%.*]] = select i1 %c, i8 -2, i8 4
; CHECK-NEXT: %r = sub i8 %a, [[S]]
define i8 @choice(i8 %a, i1 %c) {
  %s = select i1 %c, i8 3, i8 9
  %d = sub i8 %a, %s
  %r = add i8 %d, 5
  ret i8 %r
}
