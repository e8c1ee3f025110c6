; REQUIRES: llvm-22
; RUN: sed 's/icmp ult/icmp samesign ult/' %s > %t.ll
; RUN: chainfold-refines %t.ll %s | FileCheck %s --check-prefix=RIGHT
; RUN: not chainfold-refines %s %t.ll | FileCheck %s --check-prefix=WRONG
; RUN: echo > %t.empty.ll
; RUN: not chainfold-refines %s %t.empty.ll 2>&1 | FileCheck %s --check-prefix=MISSING

; RIGHT: 1 functions refined: 1 changed, 0 of them never defined, 289 inputs

; WRONG:      @less is not refined
; WRONG-NEXT:   i4 %a = 8
; WRONG-NEXT:   i4 %b = 0
; WRONG-NEXT:   before: returns 0
; WRONG-NEXT:   after: returns poison
; WRONG:      define i1 @less
; WRONG:      define i1 @less

; MISSING: @less: not defined in

define i1 @less(i4 %a, i4 %b) {
  %less = icmp ult i4 %a, %b
  ret i1 %less
}
