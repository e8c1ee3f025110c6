; Each function has a tempting fold that is wrong on the arguments that its
; caller passes. There it must give the same with the pass as without.
; RUN: opt -passes='cgscc(inline),function(instsimplify)' -S < %s | sed -n '/@call_/,/^}/p' > %t.stock
; RUN: %opt -passes='function(chainfold-index),cgscc(inline),function(instsimplify)' -S < %s \
; RUN:   | sed -n '/@call_/,/^}/p' | diff - %t.stock
; RUN: %opt -passes='function(instcombine<no-verify-fixpoint>,chainfold-index),cgscc(inline),function(instsimplify)' \
; RUN:   -S < %s | sed -n '/@call_/,/^}/p' | diff - %t.stock
; RUN: FileCheck %s < %t.stock
; CHECK-COUNT-16: ret i{{32|64}} {{-?[0-9]+$}}

; i*n + j may wrap
define i32 @keep_row_wraps(i32 noundef %i, i32 noundef %j, i32 noundef %n) {
  %t0 = icmp ult i32 %j, %n
  call void @llvm.assume(i1 %t0)
  %t1 = mul i32 %i, %n
  %t2 = add i32 %t1, %j
  %t3 = udiv i32 %t2, %n
  ret i32 %t3
}
define i32 @call_row_wraps() {
  %r = call i32 @keep_row_wraps(i32 2147483648, i32 0, i32 2) alwaysinline
  ret i32 %r
}

; 12i may wrap and 12 does not divide 2^32
define i32 @keep_col_wraps(i32 noundef %i, i32 noundef range(i32 0, 12) %j) {
  %t0 = mul i32 %i, 12
  %t1 = add i32 %t0, %j
  %t2 = urem i32 %t1, 12
  ret i32 %t2
}
define i32 @call_col_wraps() {
  %r = call i32 @keep_col_wraps(i32 357913942, i32 0) alwaysinline
  ret i32 %r
}

; nothing says j < n
define i64 @keep_row_unbounded(i64 noundef %i, i64 noundef %j, i64 noundef %n) {
  %t0 = mul nuw i64 %i, %n
  %t1 = add nuw i64 %t0, %j
  %t2 = udiv i64 %t1, %n
  ret i64 %t2
}
define i64 @call_row_unbounded() {
  %r = call i64 @keep_row_unbounded(i64 0, i64 3, i64 3) alwaysinline
  ret i64 %r
}

; j <= n is not j < n
define i64 @keep_row_off_by_one(i64 noundef %i, i64 noundef %j, i64 noundef %n) {
  %t0 = icmp ule i64 %j, %n
  call void @llvm.assume(i1 %t0)
  %t1 = mul nuw i64 %i, %n
  %t2 = add nuw i64 %t1, %j
  %t3 = udiv i64 %t2, %n
  ret i64 %t3
}
define i64 @call_row_off_by_one() {
  %r = call i64 @keep_row_off_by_one(i64 0, i64 3, i64 3) alwaysinline
  ret i64 %r
}

; sdiv rounds toward zero
define i32 @keep_row_negative(i32 noundef %i, i32 noundef %j, i32 noundef %n) {
  %t0 = icmp sge i32 %j, 0
  call void @llvm.assume(i1 %t0)
  %t1 = icmp slt i32 %j, %n
  call void @llvm.assume(i1 %t1)
  %t2 = mul nsw i32 %i, %n
  %t3 = add nsw i32 %t2, %j
  %t4 = sdiv i32 %t3, %n
  ret i32 %t4
}
define i32 @call_row_negative() {
  %r = call i32 @keep_row_negative(i32 -1, i32 1, i32 4) alwaysinline
  ret i32 %r
}

; srem takes the sign of the whole sum
define i32 @keep_drop_multiple_negative(i32 noundef %i, i32 noundef %j) {
  %t0 = mul nsw i32 %i, 12
  %t1 = add nsw i32 %t0, %j
  %t2 = srem i32 %t1, 6
  ret i32 %t2
}
define i32 @call_drop_multiple_negative() {
  %r = call i32 @keep_drop_multiple_negative(i32 -1, i32 1) alwaysinline
  ret i32 %r
}

; the + 6 may wrap
define i32 @keep_mod6_wraps(i32 noundef %x) {
  %t0 = urem i32 %x, 6
  %t1 = sub i32 %x, %t0
  %t2 = add i32 %t1, 6
  %t3 = urem i32 %t2, 6
  ret i32 %t3
}
define i32 @call_mod6_wraps() {
  %r = call i32 @keep_mod6_wraps(i32 4294967295) alwaysinline
  ret i32 %r
}

; a*b may wrap
define i32 @keep_div_div_wraps(i32 noundef %x, i32 noundef %a, i32 noundef %b) {
  %t0 = udiv i32 %x, %a
  %t1 = udiv i32 %t0, %b
  ret i32 %t1
}
define i32 @call_div_div_wraps() {
  %r = call i32 @keep_div_div_wraps(i32 131072, i32 65536, i32 65537) alwaysinline
  ret i32 %r
}

; x/(b*c) is not x/c/b once b*c wraps
define i32 @keep_mixed_digits_wrap(i32 noundef %x, i32 noundef %b, i32 noundef %c) {
  %t0 = mul i32 %b, %c
  %t1 = udiv i32 %x, %t0
  %t2 = udiv i32 %x, %c
  %t3 = urem i32 %t2, %b
  %t4 = urem i32 %x, %c
  %t5 = mul i32 %t1, %b
  %t6 = add i32 %t5, %t3
  %t7 = mul i32 %t6, %c
  %t8 = add i32 %t7, %t4
  ret i32 %t8
}
define i32 @call_mixed_digits_wrap() {
  %r = call i32 @keep_mixed_digits_wrap(i32 65536, i32 65537, i32 65536) alwaysinline
  ret i32 %r
}

; 4 does not divide 10
define i64 @keep_mod_not_multiple(i64 noundef %x) {
  %t0 = urem i64 %x, 10
  %t1 = udiv i64 %t0, 4
  %t2 = mul i64 %t1, 4
  %t3 = urem i64 %x, 4
  %t4 = add i64 %t2, %t3
  ret i64 %t4
}
define i64 @call_mod_not_multiple() {
  %r = call i64 @keep_mod_not_multiple(i64 10) alwaysinline
  ret i64 %r
}

; nothing says x < a*b
define i64 @keep_outer_mod(i64 noundef %x, i64 noundef %a, i64 noundef %b) {
  %t0 = udiv i64 %x, %b
  %t1 = urem i64 %t0, %a
  %t2 = mul nuw i64 %t1, %b
  %t3 = urem i64 %x, %b
  %t4 = add nuw i64 %t2, %t3
  ret i64 %t4
}
define i64 @call_outer_mod() {
  %r = call i64 @keep_outer_mod(i64 6, i64 2, i64 3) alwaysinline
  ret i64 %r
}

; x may lie outside the 6x10 matrix
define i32 @keep_transpose_unbounded(i32 noundef %x) {
  %t0 = urem i32 %x, 10
  %t1 = mul nuw i32 %t0, 6
  %t2 = udiv i32 %x, 10
  %t3 = add nuw i32 %t1, %t2
  %t4 = urem i32 %t3, 6
  %t5 = mul nuw i32 %t4, 10
  %t6 = udiv i32 %t3, 6
  %t7 = add nuw i32 %t5, %t6
  ret i32 %t7
}
define i32 @call_transpose_unbounded() {
  %r = call i32 @keep_transpose_unbounded(i32 60) alwaysinline
  ret i32 %r
}

; a signed remainder was zero-extended
define i64 @keep_zext_of_signed(i32 noundef %x, i32 noundef %n) {
  %t0 = sdiv i32 %x, %n
  %t1 = sext i32 %t0 to i64
  %t2 = sext i32 %n to i64
  %t3 = mul i64 %t1, %t2
  %t4 = srem i32 %x, %n
  %t5 = zext i32 %t4 to i64
  %t6 = add i64 %t3, %t5
  ret i64 %t6
}
define i64 @call_zext_of_signed() {
  %r = call i64 @keep_zext_of_signed(i32 -1, i32 4) alwaysinline
  ret i64 %r
}

; ashr floors but srem truncates
define i32 @keep_shift_with_srem(i32 noundef %x) {
  %t0 = ashr i32 %x, 3
  %t1 = shl i32 %t0, 3
  %t2 = srem i32 %x, 8
  %t3 = add i32 %t1, %t2
  ret i32 %t3
}
define i32 @call_shift_with_srem() {
  %r = call i32 @keep_shift_with_srem(i32 -1) alwaysinline
  ret i32 %r
}

; the lowered floordiv and mod agree only for n > 0
define i64 @keep_floor_negative_extent(i64 noundef %x, i64 noundef %n) {
  %v3 = icmp slt i64 %x, 0
  %v4 = sub i64 -1, %x
  %v5 = select i1 %v3, i64 %v4, i64 %x
  %v6 = sdiv i64 %v5, %n
  %v7 = sub i64 -1, %v6
  %v8 = select i1 %v3, i64 %v7, i64 %v6
  %v9 = srem i64 %x, %n
  %v10 = icmp slt i64 %v9, 0
  %v11 = add i64 %v9, %n
  %v12 = select i1 %v10, i64 %v11, i64 %v9
  %v13 = mul nsw i64 %v8, %n
  %v14 = add i64 %v13, %v12
  ret i64 %v14
}
define i64 @call_floor_negative_extent() {
  %r = call i64 @keep_floor_negative_extent(i64 -4, i64 -4) alwaysinline
  ret i64 %r
}

; x/a/b is fine but a*b wraps to zero
define i64 @keep_new_division_by_zero(i64 noundef %x, i64 noundef range(i64 1, 4294967297) %a, i64 noundef range(i64 1, 4294967297) %b) {
  %t0 = udiv i64 %x, %a
  %t1 = udiv i64 %t0, %b
  ret i64 %t1
}
define i64 @call_new_division_by_zero() {
  %r = call i64 @keep_new_division_by_zero(i64 1, i64 4294967296, i64 4294967296) alwaysinline
  ret i64 %r
}

declare void @llvm.assume(i1 noundef)
