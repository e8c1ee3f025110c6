; Trees over arguments share before SLP packs them. Trees over loads are left to it.
; RUN: %opt -O3 -mtriple=x86_64-linux-gnu -S %s | FileCheck %s

; CHECK-LABEL: @arguments(
; CHECK-COUNT-3: fmul reassoc nsz double
; CHECK-NOT: fmul
define void @arguments(double %a, double %b, double %c, double %d, ptr %out) {
  %t = fmul reassoc nsz double %d, %b
  %x = fmul reassoc nsz double %t, %c
  %u = fmul reassoc nsz double %a, %b
  %v = fmul reassoc nsz double %u, %c
  %y = fmul reassoc nsz double %v, %d
  store double %x, ptr %out
  %next = getelementptr double, ptr %out, i64 1
  store double %y, ptr %next
  ret void
}

; CHECK-LABEL: @stencil(
; CHECK-COUNT-2: call <2 x double> @llvm.maximum
define void @stencil(ptr noalias %in, ptr %out) {
  %pb = getelementptr double, ptr %in, i64 1
  %pc = getelementptr double, ptr %in, i64 2
  %pd = getelementptr double, ptr %in, i64 3
  %a = load double, ptr %in
  %b = load double, ptr %pb
  %c = load double, ptr %pc
  %d = load double, ptr %pd
  %t = call double @llvm.maximum.f64(double %a, double %b)
  %x = call double @llvm.maximum.f64(double %t, double %c)
  %u = call double @llvm.maximum.f64(double %b, double %d)
  %y = call double @llvm.maximum.f64(double %u, double %c)
  store double %x, ptr %out
  %next = getelementptr double, ptr %out, i64 1
  store double %y, ptr %next
  ret void
}
