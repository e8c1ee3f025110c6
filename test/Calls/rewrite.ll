; RUN: %opt -chainfold-reorder-calls -chainfold-disable=kernels -passes=chainfold-matmul -S %s -o %t
; RUN: %opt -chainfold-reorder-calls -chainfold-disable=kernels -passes=chainfold-matmul -S %t | tail -n +2 > %t.again
; RUN: tail -n +2 %t | sed 's/ *; preds.*//' > %t.once
; RUN: sed 's/ *; preds.*//' %t.again | diff %t.once -
; RUN: opt -passes=instcombine,simplifycfg -S %t | FileCheck %s

target triple = "x86_64-unknown-linux-gnu"

declare void @cblas_dgemm(i32, i32, i32, i32, i32, i32, double, ptr, i32, ptr, i32, double, ptr, i32) nounwind
declare void @cblas_dgemv(i32, i32, i32, i32, double, ptr, i32, ptr, i32, double, ptr, i32) nounwind
declare void @cblas_sgemm64_(i32, i32, i32, i64, i64, i64, float, ptr, i64, ptr, i64, float, ptr, i64) nounwind
declare noalias ptr @malloc(i64) nounwind allockind("alloc,uninitialized") allocsize(0) "alloc-family"="malloc"
declare void @free(ptr allocptr nocapture) nounwind allockind("free") "alloc-family"="malloc"

; Everything is proved, so nothing of the written order is left.
; CHECK-LABEL: @proved(
; CHECK-NOT: {{malloc|memset|gemm|br }}
; CHECK: call void @cblas_dgemv(i32 101, i32 112, i32 100, i32 4, double 1.0{{.*}}, ptr %b, i32 4, ptr %x, i32 -2, double 0.0{{.*}}, ptr {{.*}}[[BX:%.+]], i32 1)
; CHECK-NEXT: call void @cblas_dgemv(i32 101, i32 112, i32 4, i32 100, double 6.0{{.*}}, ptr %a, i32 100, ptr {{.*}}[[BX]], i32 1, double 1.0{{.*}}, ptr %y, i32 1)
; CHECK-NEXT: call void @llvm.stackrestore
; CHECK-NEXT: ret void
define void @proved(ptr %a, ptr %b, ptr %x, ptr noalias %y) {
  %t = call ptr @malloc(i64 80000)
  call void @llvm.memset.p0.i64(ptr %t, i8 0, i64 80000, i1 false)
  call void @cblas_dgemm(i32 102, i32 111, i32 111, i32 100, i32 100, i32 4, double 2.0, ptr %a, i32 100, ptr %b, i32 4, double 1.0, ptr %t, i32 100)
  call void @cblas_dgemv(i32 102, i32 111, i32 100, i32 100, double 3.0, ptr %t, i32 100, ptr %x, i32 -2, double 1.0, ptr %y, i32 1)
  call void @free(ptr %t)
  ret void
}

; The new temporary takes a bounded part of the stack, the old one, or the heap.
; CHECK-LABEL: @wide_sizes(
; CHECK: call {{.*}}@malloc(
; CHECK-DAG: select i1 %{{.*}}, ptr %t, ptr %chain.heap
; CHECK-DAG: [[FITS:%.+]] = icmp ult i64 [[BYTES:%.+]], 3585
; CHECK-DAG: [[TAKEN:%.+]] = select i1 [[FITS]], i64 [[BYTES]], i64 0
; CHECK-DAG: alloca i8, i64 [[TAKEN]]
; CHECK-DAG: call void @cblas_sgemm64_(i32 101, i32 112, i32 111, i64 %d, i64 %d, i64 %n, float 1.0{{.*}}, ptr %{{.*}}, i64 %d, ptr %{{.*}}, i64 %d, float 0.0
; CHECK-DAG: call void @free(
define void @wide_sizes(i64 noundef %n, i64 noundef %d, ptr %q, ptr %k, ptr %v, ptr %out) nounwind {
  %count = mul i64 %n, %n
  %t = alloca float, i64 %count
  call void @cblas_sgemm64_(i32 101, i32 111, i32 112, i64 %n, i64 %n, i64 %d, float 1.0, ptr %q, i64 %d, ptr %k, i64 %d, float 0.0, ptr %t, i64 %n)
  call void @cblas_sgemm64_(i32 101, i32 111, i32 111, i64 %n, i64 %d, i64 %n, float 1.0, ptr %t, i64 %n, ptr %v, i64 %d, float 0.0, ptr %out, i64 %d)
  ret void
}

; The size behind %sizes is read early only if the program would read it.
; CHECK-LABEL: @guarded_size(
; CHECK-NOT: load
; CHECK: br i1
; CHECK: load i32, ptr %sizes
; CHECK: icmp
define void @guarded_size(ptr %a, ptr %b, ptr %c, ptr noalias %d, ptr %sizes) nounwind {
  %t = alloca [10000 x double]
  call void @cblas_dgemm(i32 102, i32 111, i32 111, i32 100, i32 100, i32 4, double 1.0, ptr %a, i32 100, ptr %b, i32 4, double 0.0, ptr %t, i32 100)
  %absent = icmp eq ptr %sizes, null
  br i1 %absent, label %exit, label %second
second:
  %n = load i32, ptr %sizes
  call void @cblas_dgemm(i32 102, i32 111, i32 111, i32 100, i32 %n, i32 100, double 1.0, ptr %t, i32 100, ptr %c, i32 100, double 0.0, ptr %d, i32 100)
  br label %exit
exit:
  ret void
}
