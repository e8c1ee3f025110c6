; REQUIRES: llvm-22
; RUN: %opt -passes='optimizer-last-callbacks<O2>' -S %s -o %t.ll
; RUN: FileCheck %s < %t.ll
; RUN: chainfold-refines %s %t.ll

; The long product starts before the short one and ends after it. Once it is
; balanced, it must still be able to use a part of the short one.
; CHECK-COUNT-6: mul i2
; CHECK-NOT: mul i2
define i2 @interleaved(i2 %a, i2 %b, i2 %c, i2 %d, i2 %e, i2 %f, i2 %g) {
  %1 = mul i2 %a, %c
  %2 = mul i2 %1, %d
  %3 = mul i2 %2, %e
  %4 = mul i2 %b, %g
  %short = mul i2 %4, %a
  %5 = mul i2 %3, %f
  %long = mul i2 %5, %b
  %result = sub i2 %long, %short
  ret i2 %result
}

; %x is poison if %c is, although %c cancels. So it must not stand for %y.
; CHECK-LABEL: @cancelled_poison(
; CHECK: ret i2 %y
define i2 @cancelled_poison(i2 %a, i2 %b, i2 %c, ptr %p, ptr %q) {
  %s = xor i2 %a, %c
  store i2 %s, ptr %p
  %t = xor i2 %b, %c
  store i2 %t, ptr %q
  %x = xor i2 %s, %t
  store i2 %x, ptr %p
  %y = xor i2 %a, %b
  ret i2 %y
}
