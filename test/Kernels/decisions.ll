; Which products get a kernel, and the remark for each that does not.
; RUN: %opt -passes=chainfold-kernels -pass-remarks=chainfold-kernels -pass-remarks-missed=chainfold-kernels -S %s -o %t.ll 2>&1 | FileCheck %s --check-prefix=REMARK
; RUN: FileCheck %s < %t.ll
; RUN: %opt -passes=chainfold-kernels -pass-remarks=chainfold-kernels -disable-output %t.ll 2>&1 | count 0
; RUN: %opt -passes=chainfold-kernels -debug-counter=chainfold-kernels=1 -pass-remarks=chainfold-kernels -disable-output %s 2>&1 | grep remark | count 1

target triple = "x86_64-unknown-linux-gnu"

; REMARK: generated a kernel for a 16x16 result: an estimated {{[0-9]+}} cycles instead of
; CHECK-LABEL: @wide(
; CHECK-SAME: #[[WIDE:[0-9]+]]
; CHECK-NOT: {{llvm.matrix|fmuladd|icmp ult ptr}}
; CHECK: fmul <16 x float>
; CHECK: fadd <16 x float>
; CHECK-NOT: {{llvm.matrix|fmuladd}}
; CHECK: ret void
define void @wide(ptr %a, ptr noalias %out) "target-cpu"="icelake-server" "min-legal-vector-width"="0" {
  %A = load <256 x float>, ptr %a, align 4
  %P = call <256 x float> @llvm.matrix.multiply.v256f32.v256f32.v256f32(<256 x float> %A, <256 x float> %A, i32 16, i32 16, i32 16)
  store <256 x float> %P, ptr %out, align 4
  ret void
}

; REMARK-NEXT: generated a kernel
; CHECK-LABEL: @preferred_width(
; CHECK-NOT: <16 x float>
; CHECK: call contract <8 x float> @llvm.fmuladd
; CHECK-NOT: <16 x float>
; CHECK: ret void
define void @preferred_width(ptr %a, ptr noalias %out) "target-cpu"="icelake-server" "prefer-vector-width"="256" {
  %A = load <256 x float>, ptr %a, align 4
  %P = call contract nnan <256 x float> @llvm.matrix.multiply.v256f32.v256f32.v256f32(<256 x float> %A, <256 x float> %A, i32 16, i32 16, i32 16)
  store <256 x float> %P, ptr %out, align 4
  ret void
}

; REMARK-NEXT: generated a kernel
; CHECK-LABEL: @may_overlap(
; CHECK: icmp ult ptr
; CHECK: select i1 {{.*}}, ptr [[DETOUR:%.*]], ptr %out
; CHECK: call void @llvm.memcpy{{.*}}(ptr align 4 %out, ptr align 64 [[DETOUR]], i64 1024
define void @may_overlap(ptr %a, ptr %out) {
  %A = load <256 x float>, ptr %a, align 4
  %P = call <256 x float> @llvm.matrix.multiply.v256f32.v256f32.v256f32(<256 x float> %A, <256 x float> %A, i32 16, i32 16, i32 16)
  store <256 x float> %P, ptr %out, align 4
  ret void
}

; REMARK-NEXT: generated a kernel
; CHECK-LABEL: @volatile_accesses_stay(
; CHECK: load volatile <256 x float>, ptr %a
; CHECK-NOT: ptr %a
; CHECK: store volatile <256 x float> {{.*}}, ptr %out
define void @volatile_accesses_stay(ptr %a, ptr %out) {
  %A = load volatile <256 x float>, ptr %a, align 4
  %P = call <256 x float> @llvm.matrix.multiply.v256f32.v256f32.v256f32(<256 x float> %A, <256 x float> %A, i32 16, i32 16, i32 16)
  store volatile <256 x float> %P, ptr %out, align 4
  ret void
}

; REMARK-NEXT: generated a kernel
; CHECK-LABEL: @later_alloca_stays_static(
; CHECK-NOT: br
; CHECK: %late = alloca
; CHECK: br label %kernel.loop
define void @later_alloca_stays_static(ptr addrspace(1) %a, ptr addrspace(2) %out) {
  %A = load <256 x float>, ptr addrspace(1) %a, align 4
  %P = call <256 x float> @llvm.matrix.multiply.v256f32.v256f32.v256f32(<256 x float> %A, <256 x float> %A, i32 16, i32 16, i32 16)
  store <256 x float> %P, ptr addrspace(2) %out, align 4
  %late = alloca i32
  store volatile i32 0, ptr %late
  ret void
}

; REMARK-NEXT: left to LLVM's lowering: a kernel would be no faster
; CHECK-LABEL: @tiny(
; CHECK: @llvm.matrix.multiply
define <4 x float> @tiny(<4 x float> %A) {
  %P = call <4 x float> @llvm.matrix.multiply.v4f32.v4f32.v4f32(<4 x float> %A, <4 x float> %A, i32 2, i32 2, i32 2)
  ret <4 x float> %P
}

; REMARK-NEXT: left to LLVM's lowering: a kernel might be larger
define <25 x float> @small_for_size(<25 x float> %A) optsize {
  %P = call <25 x float> @llvm.matrix.multiply.v25f32.v25f32.v25f32(<25 x float> %A, <25 x float> %A, i32 5, i32 5, i32 5)
  ret <25 x float> %P
}

; REMARK-NEXT: left to LLVM's lowering: the function is strictfp
define <256 x float> @strict(<256 x float> %A) strictfp {
  %P = call <256 x float> @llvm.matrix.multiply.v256f32.v256f32.v256f32(<256 x float> %A, <256 x float> %A, i32 16, i32 16, i32 16) strictfp
  ret <256 x float> %P
}

; REMARK-NEXT: left to LLVM's lowering: kernels need float, double, or integers of 8 to 64 bits
define <256 x half> @halves(<256 x half> %A) {
  %P = call <256 x half> @llvm.matrix.multiply.v256f16.v256f16.v256f16(<256 x half> %A, <256 x half> %A, i32 16, i32 16, i32 16)
  ret <256 x half> %P
}

; REMARK-NEXT: left to LLVM's lowering: the target has no vectors of this type
define <256 x float> @no_vectors(<256 x float> %A) noimplicitfloat {
  %P = call <256 x float> @llvm.matrix.multiply.v256f32.v256f32.v256f32(<256 x float> %A, <256 x float> %A, i32 16, i32 16, i32 16)
  ret <256 x float> %P
}

; REMARK-NEXT: generated a kernel
; CHECK-LABEL: @operand_from_invoke(
; CHECK-NOT: @llvm.matrix.multiply
; CHECK: ret <256 x float>
define <256 x float> @operand_from_invoke() personality ptr @make {
  %A = invoke <256 x float> @make() to label %made unwind label %failed
made:
  %P = call <256 x float> @llvm.matrix.multiply.v256f32.v256f32.v256f32(<256 x float> %A, <256 x float> %A, i32 16, i32 16, i32 16)
  ret <256 x float> %P
failed:
  %error = landingpad i8 cleanup
  resume i8 %error
}

; REMARK-NOT: remark
define <256 x float> @unreachable_cycle() {
  ret <256 x float> poison
dead:
  %P = call <256 x float> @llvm.matrix.multiply.v256f32.v256f32.v256f32(<256 x float> %P, <256 x float> %P, i32 16, i32 16, i32 16)
  br label %dead
}

; CHECK: attributes #[[WIDE]] = {{.*}}"min-legal-vector-width"="512"

declare <256 x float> @make()
