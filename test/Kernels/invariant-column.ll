; A loop that loads no column is not packed.
; RUN: %opt -passes=chainfold-kernels -pass-remarks=chainfold-kernels -disable-output %s 2> %t
; RUN: cat %t | FileCheck %s --allow-empty
; CHECK-NOT: iterations

target triple = "x86_64-unknown-linux-gnu"
define void @f(<4 x float> %A, <2 x float> %x, <2 x float> %y, ptr %out, i64 %n) "target-cpu"="haswell" {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %v = fadd <2 x float> %x, %y
  %p = call <2 x float> @llvm.matrix.multiply.v2f32.v4f32.v2f32(<4 x float> %A, <2 x float> %v, i32 2, i32 2, i32 1)
  %to = getelementptr <2 x float>, ptr %out, i64 %i
  store <2 x float> %p, ptr %to, align 4
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
