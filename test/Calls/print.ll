; RUN: %opt -passes='print<chainfold-matmul>' -disable-output %s 2>&1 | FileCheck %s

declare void @cblas_dgemm(i32, i32, i32, i32, i32, i32, double, ptr, i32, ptr, i32, double, ptr, i32) nounwind
declare void @cblas_dgemv(i32, i32, i32, i32, double, ptr, i32, ptr, i32, double, ptr, i32) nounwind
declare void @cblas_dsyrk(i32, i32, i32, i32, i32, double, ptr, i32, double, ptr, i32) nounwind

; CHECK:      Step in function 'chain'
; CHECK-NEXT:   T[i,j] = A[i,k] * B[j,k] for i < 100, j < 100, k < 4
; CHECK-NEXT: Step in function 'chain'
; CHECK-NEXT:   y[i] += sum(T[i,j] * x[j]) for i < 100, j < 100
; CHECK-NEXT: Chain in function 'chain'
; CHECK-NEXT:   written: A + (B*C')*D, cost
; CHECK-NEXT:   best:    A + B*(C'*D), cost
define void @chain(ptr %A, ptr %B, ptr %x, ptr noalias %y) {
  %T = alloca [10000 x double]
  call void @cblas_dgemm(i32 101, i32 111, i32 112, i32 100, i32 100, i32 4, double 1.0, ptr %A, i32 4, ptr %B, i32 4, double 0.0, ptr %T, i32 100)
  call void @cblas_dgemv(i32 101, i32 111, i32 100, i32 100, double 1.0, ptr %T, i32 100, ptr %x, i32 1, double 1.0, ptr %y, i32 1)
  ret void
}

; CHECK:      Step in function 'triangle'
; CHECK-NEXT:   C[i,j] = A[k,i] * A[k,j] for i < n, j < i + 1, k < depth
define void @triangle(i32 %n, i32 %depth, ptr %A, ptr %C) {
  call void @cblas_dsyrk(i32 101, i32 122, i32 112, i32 %n, i32 %depth, double 1.0, ptr %A, i32 %n, double 0.0, ptr %C, i32 %n)
  ret void
}
