; Stopping after any number of rewrites leaves a correct function.
; RUN: for last in 0 1 2 3 4 5 6 7; do \
; RUN:   %opt -passes='chainfold-commute<schedule>' -debug-counter=chainfold-commute=0-$((last + 1)) -S %s > %t.$last.ll \
; RUN:   && chainfold-refines %s %t.$last.ll || exit 1; done
; RUN: not diff %t.0.ll %t.7.ll
; RUN: %opt -passes='chainfold-commute<schedule>' -debug-counter=chainfold-commute=1000 -S < %s > %t.none.ll
; RUN: opt -S < %s | diff - %t.none.ll

define i3 @f(i3 %a, i3 %b, i3 %c, ptr %p) {
  %1 = add nsw i3 %c, %b
  %2 = add i3 %1, %a
  %x = sub i3 %2, %c
  store i3 %x, ptr %p
  %y = add nuw i3 %b, %a
  %3 = mul i3 %c, %y
  %4 = mul i3 %3, %b
  %5 = mul i3 %c, %a
  %6 = mul i3 %5, %b
  %z = xor i3 %6, %4
  ret i3 %z
}
