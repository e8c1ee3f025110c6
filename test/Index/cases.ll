; RUN: %opt -passes=chainfold-index,dce -S %s | %python %S/../Commute/Inputs/compare_costs.py %s
; RUN: opt -O3 -S %s -o %t.stock
; RUN: %opt -O3 -S %s | %python %S/../Commute/Inputs/compare_costs.py %t.stock

; A second run changes nothing.
; RUN: %opt -passes=chainfold-index -S < %s > %t.once
; RUN: %opt -passes=chainfold-index,chainfold-index -S < %s | diff - %t.once

; @NAME.want is the simplest form we know that refines @NAME.
; Both functions of a pair carry the same preconditions.

; ---- constant extents ----

; (x - x%4 + 4) % 4
define i64 @c_mod4_zero(i64 noundef %x) {
  %t0 = urem i64 %x, 4
  %t1 = sub i64 %x, %t0
  %t2 = add i64 %t1, 4
  %t3 = urem i64 %t2, 4
  ret i64 %t3
}
define i64 @c_mod4_zero.want(i64 noundef %x) {
  ret i64 0
}

; (x - x%6 + 6) % 6
define i64 @c_mod6_zero(i64 noundef %x) {
  %t0 = urem i64 %x, 6
  %t1 = sub nuw i64 %x, %t0
  %t2 = add nuw i64 %t1, 6
  %t3 = urem i64 %t2, 6
  ret i64 %t3
}
define i64 @c_mod6_zero.want(i64 noundef %x) {
  ret i64 0
}

; (x - x%6 + 6) % 6, signed
define i32 @c_mod6_zero_s(i32 noundef %x) {
  %t0 = srem i32 %x, 6
  %t1 = sub nsw i32 %x, %t0
  %t2 = add nsw i32 %t1, 6
  %t3 = srem i32 %t2, 6
  ret i32 %t3
}
define i32 @c_mod6_zero_s.want(i32 noundef %x) {
  ret i32 0
}

; x + 3y + x - 2y - x
define i64 @c_linear(i64 noundef %x, i64 noundef %y) {
  %t0 = mul nsw i64 %y, 3
  %t1 = add nsw i64 %x, %t0
  %t2 = add nsw i64 %t1, %x
  %t3 = mul nsw i64 %y, 2
  %t4 = sub nsw i64 %t2, %t3
  %t5 = sub nsw i64 %t4, %x
  ret i64 %t5
}
define i64 @c_linear.want(i64 noundef %x, i64 noundef %y) {
  %t0 = add nsw i64 %x, %y
  ret i64 %t0
}

; (12i + j) % 6
define i64 @c_drop_multiple(i64 noundef %i, i64 noundef %j) {
  %t0 = mul nuw i64 %i, 12
  %t1 = add nuw i64 %t0, %j
  %t2 = urem i64 %t1, 6
  ret i64 %t2
}
define i64 @c_drop_multiple.want(i64 noundef %i, i64 noundef %j) {
  %t0 = urem i64 %j, 6
  ret i64 %t0
}

; ravel(unravel(x)), shape ?x7
define i64 @c_trip2(i64 noundef %x) {
  %t0 = urem i64 %x, 7
  %t1 = udiv i64 %x, 7
  %t2 = mul i64 %t1, 7
  %t3 = add i64 %t2, %t0
  ret i64 %t3
}
define i64 @c_trip2.want(i64 noundef %x) {
  ret i64 %x
}

; ravel(unravel(x)), shape ?x5x7
define i64 @c_trip3(i64 noundef %x) {
  %t0 = urem i64 %x, 7
  %t1 = udiv i64 %x, 7
  %t2 = urem i64 %t1, 5
  %t3 = udiv i64 %t1, 5
  %t4 = mul i64 %t3, 5
  %t5 = add i64 %t4, %t2
  %t6 = mul i64 %t5, 7
  %t7 = add i64 %t6, %t0
  ret i64 %t7
}
define i64 @c_trip3.want(i64 noundef %x) {
  ret i64 %x
}

; ravel(unravel(x)), shape ?x3x14x14, signed
define i32 @c_trip4_s(i32 noundef %x) {
  %t0 = srem i32 %x, 14
  %t1 = sdiv i32 %x, 14
  %t2 = srem i32 %t1, 14
  %t3 = sdiv i32 %t1, 14
  %t4 = srem i32 %t3, 3
  %t5 = sdiv i32 %t3, 3
  %t6 = mul nsw i32 %t5, 3
  %t7 = add nsw i32 %t6, %t4
  %t8 = mul nsw i32 %t7, 14
  %t9 = add nsw i32 %t8, %t2
  %t10 = mul nsw i32 %t9, 14
  %t11 = add nsw i32 %t10, %t0
  ret i32 %t11
}
define i32 @c_trip4_s.want(i32 noundef %x) {
  ret i32 %x
}

; ravel(unravel(x)), shape ?x3x5x6x7
define i64 @c_trip5(i64 noundef %x) {
  %t0 = urem i64 %x, 7
  %t1 = udiv i64 %x, 7
  %t2 = urem i64 %t1, 6
  %t3 = udiv i64 %t1, 6
  %t4 = urem i64 %t3, 5
  %t5 = udiv i64 %t3, 5
  %t6 = urem i64 %t5, 3
  %t7 = udiv i64 %t5, 3
  %t8 = mul i64 %t7, 3
  %t9 = add i64 %t8, %t6
  %t10 = mul i64 %t9, 5
  %t11 = add i64 %t10, %t4
  %t12 = mul i64 %t11, 6
  %t13 = add i64 %t12, %t2
  %t14 = mul i64 %t13, 7
  %t15 = add i64 %t14, %t0
  ret i64 %t15
}
define i64 @c_trip5.want(i64 noundef %x) {
  ret i64 %x
}

; x/35*35 + x%35/7*7 + x%7, signed
define i32 @c_trip3_strides_s(i32 noundef %x) {
  %t0 = sdiv i32 %x, 35
  %t1 = mul nsw i32 %t0, 35
  %t2 = srem i32 %x, 35
  %t3 = sdiv i32 %t2, 7
  %t4 = mul nsw i32 %t3, 7
  %t5 = add nsw i32 %t1, %t4
  %t6 = srem i32 %x, 7
  %t7 = add nsw i32 %t5, %t6
  ret i32 %t7
}
define i32 @c_trip3_strides_s.want(i32 noundef %x) {
  ret i32 %x
}

; x/6/7
define i64 @c_div_div(i64 noundef %x) {
  %t0 = udiv i64 %x, 6
  %t1 = udiv i64 %t0, 7
  ret i64 %t1
}
define i64 @c_div_div.want(i64 noundef %x) {
  %t0 = udiv i64 %x, 42
  ret i64 %t0
}

; (x%42)/7*7 + x%7
define i64 @c_mod_div_join(i64 noundef %x) {
  %t0 = urem i64 %x, 42
  %t1 = udiv i64 %t0, 7
  %t2 = mul i64 %t1, 7
  %t3 = urem i64 %x, 7
  %t4 = add i64 %t2, %t3
  ret i64 %t4
}
define i64 @c_mod_div_join.want(i64 noundef %x) {
  %t0 = urem i64 %x, 42
  ret i64 %t0
}

; (12i + j)/12, j < 12
define i64 @c_row(i64 noundef %i, i64 noundef range(i64 0, 12) %j) {
  %t0 = mul nuw i64 %i, 12
  %t1 = add nuw i64 %t0, %j
  %t2 = udiv i64 %t1, 12
  ret i64 %t2
}
define i64 @c_row.want(i64 noundef %i, i64 noundef range(i64 0, 12) %j) {
  ret i64 %i
}

; (12i + j)%12, j < 12
define i64 @c_col(i64 noundef %i, i64 noundef range(i64 0, 12) %j) {
  %t0 = mul nuw i64 %i, 12
  %t1 = add nuw i64 %t0, %j
  %t2 = urem i64 %t1, 12
  ret i64 %t2
}
define i64 @c_col.want(i64 noundef %i, i64 noundef range(i64 0, 12) %j) {
  ret i64 %j
}

; middle digit of ravel(i,j,k), shape 1000x5x7
define i32 @c_middle_s(i32 noundef range(i32 0, 1000) %i, i32 noundef range(i32 0, 5) %j, i32 noundef range(i32 0, 7) %k) {
  %t0 = mul nsw i32 %i, 5
  %t1 = add nsw i32 %t0, %j
  %t2 = mul nsw i32 %t1, 7
  %t3 = add nsw i32 %t2, %k
  %t4 = sdiv i32 %t3, 7
  %t5 = srem i32 %t4, 5
  ret i32 %t5
}
define i32 @c_middle_s.want(i32 noundef range(i32 0, 1000) %i, i32 noundef range(i32 0, 5) %j, i32 noundef range(i32 0, 7) %k) {
  ret i32 %j
}

; ---- run-time extents ----

; x/n*n + x%n
define i64 @r_trip2(i64 noundef %x, i64 noundef %n) {
  %t0 = urem i64 %x, %n
  %t1 = udiv i64 %x, %n
  %t2 = mul i64 %t1, %n
  %t3 = add i64 %t2, %t0
  ret i64 %t3
}
define i64 @r_trip2.want(i64 noundef %x, i64 noundef %n) {
  ret i64 %x
}

; x/n*n + x%n, signed
define i32 @r_trip2_s(i32 noundef %x, i32 noundef %n) {
  %t0 = srem i32 %x, %n
  %t1 = sdiv i32 %x, %n
  %t2 = mul nsw i32 %t1, %n
  %t3 = add nsw i32 %t2, %t0
  ret i32 %t3
}
define i32 @r_trip2_s.want(i32 noundef %x, i32 noundef %n) {
  ret i32 %x
}

; rank 3 round trip, Horner form
define i64 @r_trip3(i64 noundef %x, i64 noundef %b, i64 noundef %c) {
  %t0 = urem i64 %x, %c
  %t1 = udiv i64 %x, %c
  %t2 = urem i64 %t1, %b
  %t3 = udiv i64 %t1, %b
  %t4 = mul i64 %t3, %b
  %t5 = add i64 %t4, %t2
  %t6 = mul i64 %t5, %c
  %t7 = add i64 %t6, %t0
  ret i64 %t7
}
define i64 @r_trip3.want(i64 noundef %x, i64 noundef %b, i64 noundef %c) {
  ret i64 %x
}

; rank 5 round trip, Horner form, signed
define i32 @r_trip5_s(i32 noundef %x, i32 noundef %b, i32 noundef %c, i32 noundef %d, i32 noundef %e) {
  %t0 = srem i32 %x, %e
  %t1 = sdiv i32 %x, %e
  %t2 = srem i32 %t1, %d
  %t3 = sdiv i32 %t1, %d
  %t4 = srem i32 %t3, %c
  %t5 = sdiv i32 %t3, %c
  %t6 = srem i32 %t5, %b
  %t7 = sdiv i32 %t5, %b
  %t8 = mul nsw i32 %t7, %b
  %t9 = add nsw i32 %t8, %t6
  %t10 = mul nsw i32 %t9, %c
  %t11 = add nsw i32 %t10, %t4
  %t12 = mul nsw i32 %t11, %d
  %t13 = add nsw i32 %t12, %t2
  %t14 = mul nsw i32 %t13, %e
  %t15 = add nsw i32 %t14, %t0
  ret i32 %t15
}
define i32 @r_trip5_s.want(i32 noundef %x, i32 noundef %b, i32 noundef %c, i32 noundef %d, i32 noundef %e) {
  ret i32 %x
}

; rank 4: peel digits, then dot them with the strides; true even when products wrap
define i64 @r_trip4_dot(i64 noundef %x, i64 noundef %b, i64 noundef %c, i64 noundef %d) {
  %t0 = urem i64 %x, %d
  %t1 = udiv i64 %x, %d
  %t2 = urem i64 %t1, %c
  %t3 = udiv i64 %t1, %c
  %t4 = urem i64 %t3, %b
  %t5 = udiv i64 %t3, %b
  %t6 = mul i64 %b, %c
  %t7 = mul i64 %t6, %d
  %t8 = mul i64 %t5, %t7
  %t9 = mul i64 %c, %d
  %t10 = mul i64 %t4, %t9
  %t11 = add i64 %t8, %t10
  %t12 = mul i64 %t2, %d
  %t13 = add i64 %t11, %t12
  %t14 = add i64 %t13, %t0
  ret i64 %t14
}
define i64 @r_trip4_dot.want(i64 noundef %x, i64 noundef %b, i64 noundef %c, i64 noundef %d) {
  ret i64 %x
}

; rank 3: divide by strides, outermost first; true even when b*c wraps
define i64 @r_trip3_peel(i64 noundef %x, i64 noundef %b, i64 noundef %c) {
  %t0 = mul i64 %b, %c
  %t1 = udiv i64 %x, %t0
  %t2 = urem i64 %x, %t0
  %t3 = udiv i64 %t2, %c
  %t4 = urem i64 %t2, %c
  %t5 = mul i64 %t1, %b
  %t6 = add i64 %t5, %t3
  %t7 = mul i64 %t6, %c
  %t8 = add i64 %t7, %t4
  ret i64 %t8
}
define i64 @r_trip3_peel.want(i64 noundef %x, i64 noundef %b, i64 noundef %c) {
  ret i64 %x
}

; digits x/(b*c), x/c%b, x%c; needs b*c not to wrap
define i32 @r_trip3_mixed_s(i32 noundef %x, i32 noundef %b, i32 noundef %c) {
  %t0 = mul nsw i32 %b, %c
  %t1 = sdiv i32 %x, %t0
  %t2 = sdiv i32 %x, %c
  %t3 = srem i32 %t2, %b
  %t4 = srem i32 %x, %c
  %t5 = mul nsw i32 %t1, %b
  %t6 = add nsw i32 %t5, %t3
  %t7 = mul nsw i32 %t6, %c
  %t8 = add nsw i32 %t7, %t4
  ret i32 %t8
}
define i32 @r_trip3_mixed_s.want(i32 noundef %x, i32 noundef %b, i32 noundef %c) {
  ret i32 %x
}

; the outer digit is reduced too; x < a*b*c, and the product may wrap
define i64 @r_trip3_outer_mod(i64 noundef %x, i64 noundef %a, i64 noundef %b, i64 noundef %c) {
  %t0 = mul i64 %a, %b
  %t1 = mul i64 %t0, %c
  %t2 = icmp ult i64 %x, %t1
  call void @llvm.assume(i1 %t2)
  %t3 = udiv i64 %x, %c
  %t4 = udiv i64 %t3, %b
  %t5 = urem i64 %t4, %a
  %t6 = urem i64 %t3, %b
  %t7 = urem i64 %x, %c
  %t8 = mul i64 %t5, %b
  %t9 = add i64 %t8, %t6
  %t10 = mul i64 %t9, %c
  %t11 = add i64 %t10, %t7
  ret i64 %t11
}
define i64 @r_trip3_outer_mod.want(i64 noundef %x, i64 noundef %a, i64 noundef %b, i64 noundef %c) {
  %t0 = mul i64 %a, %b
  %t1 = mul i64 %t0, %c
  %t2 = icmp ult i64 %x, %t1
  call void @llvm.assume(i1 %t2)
  ret i64 %x
}

; x/a/b with small extents
define i64 @r_div_div(i64 noundef %x, i64 noundef range(i64 1, 2147483648) %a, i64 noundef range(i64 1, 2147483648) %b) {
  %t0 = udiv i64 %x, %a
  %t1 = udiv i64 %t0, %b
  ret i64 %t1
}
define i64 @r_div_div.want(i64 noundef %x, i64 noundef range(i64 1, 2147483648) %a, i64 noundef range(i64 1, 2147483648) %b) {
  %t0 = mul nuw i64 %a, %b
  %t1 = udiv i64 %x, %t0
  ret i64 %t1
}

; (x%(a*b))/b - (x/b)%a
define i64 @r_mod_div(i64 noundef %x, i64 noundef %a, i64 noundef %b) {
  %t0 = mul nuw i64 %a, %b
  %t1 = urem i64 %x, %t0
  %t2 = udiv i64 %t1, %b
  %t3 = udiv i64 %x, %b
  %t4 = urem i64 %t3, %a
  %t5 = sub nuw i64 %t2, %t4
  ret i64 %t5
}
define i64 @r_mod_div.want(i64 noundef %x, i64 noundef %a, i64 noundef %b) {
  ret i64 0
}

; (x%(a*b))%b
define i64 @r_mod_mod(i64 noundef %x, i64 noundef %a, i64 noundef %b) {
  %t0 = mul nuw i64 %a, %b
  %t1 = urem i64 %x, %t0
  %t2 = urem i64 %t1, %b
  ret i64 %t2
}
define i64 @r_mod_mod.want(i64 noundef %x, i64 noundef %a, i64 noundef %b) {
  %t0 = urem i64 %x, %b
  ret i64 %t0
}

; (x%(a*b))/b*b + x%b
define i64 @r_mod_join(i64 noundef %x, i64 noundef %a, i64 noundef %b) {
  %t0 = mul nuw i64 %a, %b
  %t1 = urem i64 %x, %t0
  %t2 = udiv i64 %t1, %b
  %t3 = mul nuw i64 %t2, %b
  %t4 = urem i64 %x, %b
  %t5 = add nuw i64 %t3, %t4
  ret i64 %t5
}
define i64 @r_mod_join.want(i64 noundef %x, i64 noundef %a, i64 noundef %b) {
  %t0 = mul nuw i64 %a, %b
  %t1 = urem i64 %x, %t0
  ret i64 %t1
}

; (i*n + j)/n, j < n
define i64 @r_row(i64 noundef %i, i64 noundef %j, i64 noundef %n) {
  %t0 = icmp ult i64 %j, %n
  call void @llvm.assume(i1 %t0)
  %t1 = mul nuw i64 %i, %n
  %t2 = add nuw i64 %t1, %j
  %t3 = udiv i64 %t2, %n
  ret i64 %t3
}
define i64 @r_row.want(i64 noundef %i, i64 noundef %j, i64 noundef %n) {
  %t0 = icmp ult i64 %j, %n
  call void @llvm.assume(i1 %t0)
  ret i64 %i
}

; (i*n + j)%n, j < n
define i64 @r_col(i64 noundef %i, i64 noundef %j, i64 noundef %n) {
  %t0 = icmp ult i64 %j, %n
  call void @llvm.assume(i1 %t0)
  %t1 = mul nuw i64 %i, %n
  %t2 = add nuw i64 %t1, %j
  %t3 = urem i64 %t2, %n
  ret i64 %t3
}
define i64 @r_col.want(i64 noundef %i, i64 noundef %j, i64 noundef %n) {
  %t0 = icmp ult i64 %j, %n
  call void @llvm.assume(i1 %t0)
  ret i64 %j
}

; (i*n + j)/n, 0 <= i, 0 <= j < n
define i32 @r_row_s(i32 noundef range(i32 0, -2147483648) %i, i32 noundef %j, i32 noundef %n) {
  %t0 = icmp sge i32 %j, 0
  call void @llvm.assume(i1 %t0)
  %t1 = icmp slt i32 %j, %n
  call void @llvm.assume(i1 %t1)
  %t2 = mul nsw i32 %i, %n
  %t3 = add nsw i32 %t2, %j
  %t4 = sdiv i32 %t3, %n
  ret i32 %t4
}
define i32 @r_row_s.want(i32 noundef range(i32 0, -2147483648) %i, i32 noundef %j, i32 noundef %n) {
  %t0 = icmp sge i32 %j, 0
  call void @llvm.assume(i1 %t0)
  %t1 = icmp slt i32 %j, %n
  call void @llvm.assume(i1 %t1)
  ret i32 %i
}

; (i*n + j)%n, 0 <= i, 0 <= j < n
define i32 @r_col_s(i32 noundef range(i32 0, -2147483648) %i, i32 noundef %j, i32 noundef %n) {
  %t0 = icmp sge i32 %j, 0
  call void @llvm.assume(i1 %t0)
  %t1 = icmp slt i32 %j, %n
  call void @llvm.assume(i1 %t1)
  %t2 = mul nsw i32 %i, %n
  %t3 = add nsw i32 %t2, %j
  %t4 = srem i32 %t3, %n
  ret i32 %t4
}
define i32 @r_col_s.want(i32 noundef range(i32 0, -2147483648) %i, i32 noundef %j, i32 noundef %n) {
  %t0 = icmp sge i32 %j, 0
  call void @llvm.assume(i1 %t0)
  %t1 = icmp slt i32 %j, %n
  call void @llvm.assume(i1 %t1)
  ret i32 %j
}

; middle digit of ravel(i,j,k)
define i64 @r_middle(i64 noundef %i, i64 noundef %j, i64 noundef %k, i64 noundef %b, i64 noundef %c) {
  %t0 = icmp ult i64 %j, %b
  call void @llvm.assume(i1 %t0)
  %t1 = icmp ult i64 %k, %c
  call void @llvm.assume(i1 %t1)
  %t2 = mul nuw i64 %i, %b
  %t3 = add nuw i64 %t2, %j
  %t4 = mul nuw i64 %t3, %c
  %t5 = add nuw i64 %t4, %k
  %t6 = udiv i64 %t5, %c
  %t7 = urem i64 %t6, %b
  ret i64 %t7
}
define i64 @r_middle.want(i64 noundef %i, i64 noundef %j, i64 noundef %k, i64 noundef %b, i64 noundef %c) {
  %t0 = icmp ult i64 %j, %b
  call void @llvm.assume(i1 %t0)
  %t1 = icmp ult i64 %k, %c
  call void @llvm.assume(i1 %t1)
  ret i64 %j
}

; ---- 32-bit digits, 64-bit offsets ----

; (long)(x/n)*n + x%n
define i64 @w_trip2_sext(i32 noundef %x, i32 noundef %n) {
  %t0 = sdiv i32 %x, %n
  %t1 = sext i32 %t0 to i64
  %t2 = sext i32 %n to i64
  %t3 = mul nsw i64 %t1, %t2
  %t4 = srem i32 %x, %n
  %t5 = sext i32 %t4 to i64
  %t6 = add nsw i64 %t3, %t5
  ret i64 %t6
}
define i64 @w_trip2_sext.want(i32 noundef %x, i32 noundef %n) {
  %t0 = sext i32 %x to i64
  ret i64 %t0
}

; rank 3 round trip, widened digit by digit
define i64 @w_trip3_zext(i32 noundef %x, i32 noundef %b, i32 noundef %c) {
  %t0 = urem i32 %x, %c
  %t1 = udiv i32 %x, %c
  %t2 = urem i32 %t1, %b
  %t3 = udiv i32 %t1, %b
  %t4 = zext i32 %t3 to i64
  %t5 = zext i32 %t2 to i64
  %t6 = zext i32 %t0 to i64
  %t7 = zext i32 %b to i64
  %t8 = zext i32 %c to i64
  %t9 = mul i64 %t4, %t7
  %t10 = add i64 %t9, %t5
  %t11 = mul i64 %t10, %t8
  %t12 = add i64 %t11, %t6
  ret i64 %t12
}
define i64 @w_trip3_zext.want(i32 noundef %x, i32 noundef %b, i32 noundef %c) {
  %t0 = zext i32 %x to i64
  ret i64 %t0
}

; a[x/60][x/10%6][x%10] as an element offset
define i64 @w_trip3_const_sext(i32 noundef %x) {
  %t0 = sdiv i32 %x, 60
  %t1 = sext i32 %t0 to i64
  %t2 = mul nsw i64 %t1, 60
  %t3 = sdiv i32 %x, 10
  %t4 = srem i32 %t3, 6
  %t5 = sext i32 %t4 to i64
  %t6 = mul nsw i64 %t5, 10
  %t7 = add nsw i64 %t2, %t6
  %t8 = srem i32 %x, 10
  %t9 = sext i32 %t8 to i64
  %t10 = add nsw i64 %t7, %t9
  ret i64 %t10
}
define i64 @w_trip3_const_sext.want(i32 noundef %x) {
  %t0 = sext i32 %x to i64
  ret i64 %t0
}

; ((u64)i*n + j)/n, j < n; no flags, the widths rule out wrap
define i64 @w_row_zext(i32 noundef %i, i32 noundef %j, i32 noundef %n) {
  %t0 = icmp ult i32 %j, %n
  call void @llvm.assume(i1 %t0)
  %t1 = zext i32 %i to i64
  %t2 = zext i32 %n to i64
  %t3 = mul i64 %t1, %t2
  %t4 = zext i32 %j to i64
  %t5 = add i64 %t3, %t4
  %t6 = udiv i64 %t5, %t2
  ret i64 %t6
}
define i64 @w_row_zext.want(i32 noundef %i, i32 noundef %j, i32 noundef %n) {
  %t0 = icmp ult i32 %j, %n
  call void @llvm.assume(i1 %t0)
  %t1 = zext i32 %i to i64
  ret i64 %t1
}

; ---- shifts and masks ----

; shape ?x8x16
define i64 @b_trip3(i64 noundef %x) {
  %t0 = lshr i64 %x, 7
  %t1 = shl i64 %t0, 3
  %t2 = lshr i64 %x, 4
  %t3 = and i64 %t2, 7
  %t4 = or disjoint i64 %t1, %t3
  %t5 = shl i64 %t4, 4
  %t6 = and i64 %x, 15
  %t7 = or disjoint i64 %t5, %t6
  ret i64 %t7
}
define i64 @b_trip3.want(i64 noundef %x) {
  ret i64 %x
}

; shape ?x5x8 with x/8/5 already merged into x/40
define i64 @b_trip3_mixed(i64 noundef %x) {
  %t0 = udiv i64 %x, 40
  %t1 = mul i64 %t0, 5
  %t2 = lshr i64 %x, 3
  %t3 = urem i64 %t2, 5
  %t4 = add i64 %t1, %t3
  %t5 = shl i64 %t4, 3
  %t6 = and i64 %x, 7
  %t7 = or disjoint i64 %t5, %t6
  ret i64 %t7
}
define i64 @b_trip3_mixed.want(i64 noundef %x) {
  ret i64 %x
}

; (i<<5 | j)>>5, j < 32
define i64 @b_row(i64 noundef %i, i64 noundef range(i64 0, 32) %j) {
  %t0 = shl nuw i64 %i, 5
  %t1 = or disjoint i64 %t0, %j
  %t2 = lshr i64 %t1, 5
  ret i64 %t2
}
define i64 @b_row.want(i64 noundef %i, i64 noundef range(i64 0, 32) %j) {
  ret i64 %i
}

; (i<<3 | j)/24, j < 8
define i64 @b_split_div(i64 noundef %i, i64 noundef range(i64 0, 8) %j) {
  %t0 = shl nuw i64 %i, 3
  %t1 = or disjoint i64 %t0, %j
  %t2 = udiv i64 %t1, 24
  ret i64 %t2
}
define i64 @b_split_div.want(i64 noundef %i, i64 noundef range(i64 0, 8) %j) {
  %t0 = udiv i64 %i, 3
  ret i64 %t0
}

; 8x32 transposed twice
define i32 @b_transpose_twice(i32 noundef range(i32 0, 256) %x) {
  %t0 = and i32 %x, 31
  %t1 = shl i32 %t0, 3
  %t2 = lshr i32 %x, 5
  %t3 = or disjoint i32 %t1, %t2
  %t4 = and i32 %t3, 7
  %t5 = shl i32 %t4, 5
  %t6 = lshr i32 %t3, 3
  %t7 = or disjoint i32 %t5, %t6
  ret i32 %t7
}
define i32 @b_transpose_twice.want(i32 noundef range(i32 0, 256) %x) {
  ret i32 %x
}

; ---- reshape, tile and transpose compositions ----

; [[0,1],[2],[3,4]] then [[0,1],[2]] over ?x3x5x7x9, read through source strides
define i64 @s_collapse_collapse(i64 noundef %i, i64 noundef %j) {
  %t0 = urem i64 %i, 5
  %t1 = udiv i64 %i, 5
  %t2 = urem i64 %t1, 3
  %t3 = udiv i64 %t1, 3
  %t4 = urem i64 %j, 9
  %t5 = udiv i64 %j, 9
  %t6 = mul i64 %t3, 945
  %t7 = mul i64 %t2, 315
  %t8 = add i64 %t6, %t7
  %t9 = mul i64 %t0, 63
  %t10 = add i64 %t8, %t9
  %t11 = mul i64 %t5, 9
  %t12 = add i64 %t10, %t11
  %t13 = add i64 %t12, %t4
  ret i64 %t13
}
define i64 @s_collapse_collapse.want(i64 noundef %i, i64 noundef %j) {
  %t0 = mul i64 %i, 63
  %t1 = add i64 %t0, %j
  ret i64 %t1
}

; the same with run-time extents
define i64 @s_collapse_collapse_r(i64 noundef %i, i64 noundef %j, i64 noundef %b, i64 noundef %c, i64 noundef %d, i64 noundef %e) {
  %t0 = urem i64 %i, %c
  %t1 = udiv i64 %i, %c
  %t2 = urem i64 %t1, %b
  %t3 = udiv i64 %t1, %b
  %t4 = urem i64 %j, %e
  %t5 = udiv i64 %j, %e
  %t6 = mul i64 %t3, %b
  %t7 = add i64 %t6, %t2
  %t8 = mul i64 %t7, %c
  %t9 = add i64 %t8, %t0
  %t10 = mul i64 %t9, %d
  %t11 = add i64 %t10, %t5
  %t12 = mul i64 %t11, %e
  %t13 = add i64 %t12, %t4
  ret i64 %t13
}
define i64 @s_collapse_collapse_r.want(i64 noundef %i, i64 noundef %j, i64 noundef %b, i64 noundef %c, i64 noundef %d, i64 noundef %e) {
  %t0 = mul i64 %d, %e
  %t1 = mul i64 %i, %t0
  %t2 = add i64 %t1, %j
  ret i64 %t2
}

; x -> (p,q) -> (i,j,k), summed innermost first
define i64 @s_expand_expand_r(i64 noundef %x, i64 noundef %b, i64 noundef %c) {
  %t0 = mul nuw i64 %b, %c
  %t1 = urem i64 %x, %t0
  %t2 = udiv i64 %x, %t0
  %t3 = urem i64 %t1, %c
  %t4 = udiv i64 %t1, %c
  %t5 = mul nuw i64 %t2, %t0
  %t6 = add nuw i64 %t3, %t5
  %t7 = mul nuw i64 %t4, %c
  %t8 = add nuw i64 %t6, %t7
  ret i64 %t8
}
define i64 @s_expand_expand_r.want(i64 noundef %x, i64 noundef %b, i64 noundef %c) {
  ret i64 %x
}

; ?x30 seen as ?x5x6, then as ?x6: the row
define i64 @s_expand_collapse(i64 noundef %i, i64 noundef %j) {
  %t0 = udiv i64 %j, 6
  %t1 = urem i64 %j, 6
  %t2 = mul nuw i64 %i, 5
  %t3 = add nuw i64 %t2, %t0
  %t4 = mul nuw i64 %t3, 6
  %t5 = add nuw i64 %t4, %t1
  %t6 = udiv i64 %t5, 6
  ret i64 %t6
}
define i64 @s_expand_collapse.want(i64 noundef %i, i64 noundef %j) {
  %t0 = mul nuw i64 %i, 5
  %t1 = udiv i64 %j, 6
  %t2 = add nuw i64 %t0, %t1
  ret i64 %t2
}

; three stacked reshapes, rank 2, 3, 2
define i64 @s_reshape_chain_r(i64 noundef %x, i64 noundef %a, i64 noundef %b, i64 noundef %c, i64 noundef %d) {
  %t0 = urem i64 %x, %a
  %t1 = udiv i64 %x, %a
  %t2 = mul i64 %t1, %a
  %t3 = add i64 %t2, %t0
  %t4 = urem i64 %t3, %c
  %t5 = udiv i64 %t3, %c
  %t6 = urem i64 %t5, %b
  %t7 = udiv i64 %t5, %b
  %t8 = mul i64 %t7, %b
  %t9 = add i64 %t8, %t6
  %t10 = mul i64 %t9, %c
  %t11 = add i64 %t10, %t4
  %t12 = urem i64 %t11, %d
  %t13 = udiv i64 %t11, %d
  %t14 = mul i64 %t13, %d
  %t15 = add i64 %t14, %t12
  ret i64 %t15
}
define i64 @s_reshape_chain_r.want(i64 noundef %x, i64 noundef %a, i64 noundef %b, i64 noundef %c, i64 noundef %d) {
  ret i64 %x
}

; 6x10 tiles of a 600x70 matrix: the row comes back
define i32 @s_tile_untile(i32 noundef range(i32 0, 600) %i, i32 noundef range(i32 0, 70) %j) {
  %t0 = udiv i32 %i, 6
  %t1 = udiv i32 %j, 10
  %t2 = urem i32 %i, 6
  %t3 = urem i32 %j, 10
  %t4 = mul nuw i32 %t0, 7
  %t5 = add nuw i32 %t4, %t1
  %t6 = mul nuw i32 %t5, 6
  %t7 = add nuw i32 %t6, %t2
  %t8 = mul nuw i32 %t7, 10
  %t9 = add nuw i32 %t8, %t3
  %t10 = urem i32 %t9, 10
  %t11 = udiv i32 %t9, 10
  %t12 = urem i32 %t11, 6
  %t13 = udiv i32 %t11, 6
  %t14 = urem i32 %t13, 7
  %t15 = udiv i32 %t13, 7
  %t16 = mul nuw i32 %t15, 6
  %t17 = add nuw i32 %t16, %t12
  %t18 = mul nuw i32 %t14, 10
  %t19 = add nuw i32 %t18, %t10
  ret i32 %t17
}
define i32 @s_tile_untile.want(i32 noundef range(i32 0, 600) %i, i32 noundef range(i32 0, 70) %j) {
  ret i32 %i
}

; run-time tiles: the column comes back
define i64 @s_tile_untile_r(i64 noundef %i, i64 noundef %j, i64 noundef %g, i64 noundef %t, i64 noundef %u) {
  %t0 = mul nuw i64 %g, %u
  %t1 = icmp ult i64 %j, %t0
  call void @llvm.assume(i1 %t1)
  %t2 = udiv i64 %i, %t
  %t3 = udiv i64 %j, %u
  %t4 = urem i64 %i, %t
  %t5 = urem i64 %j, %u
  %t6 = mul nuw i64 %t2, %g
  %t7 = add nuw i64 %t6, %t3
  %t8 = mul nuw i64 %t7, %t
  %t9 = add nuw i64 %t8, %t4
  %t10 = mul nuw i64 %t9, %u
  %t11 = add nuw i64 %t10, %t5
  %t12 = urem i64 %t11, %u
  %t13 = udiv i64 %t11, %u
  %t14 = urem i64 %t13, %t
  %t15 = udiv i64 %t13, %t
  %t16 = urem i64 %t15, %g
  %t17 = udiv i64 %t15, %g
  %t18 = mul nuw i64 %t17, %t
  %t19 = add nuw i64 %t18, %t14
  %t20 = mul nuw i64 %t16, %u
  %t21 = add nuw i64 %t20, %t12
  ret i64 %t21
}
define i64 @s_tile_untile_r.want(i64 noundef %i, i64 noundef %j, i64 noundef %g, i64 noundef %t, i64 noundef %u) {
  %t0 = mul nuw i64 %g, %u
  %t1 = icmp ult i64 %j, %t0
  call void @llvm.assume(i1 %t1)
  ret i64 %j
}

; 6x10 transposed twice
define i32 @s_transpose_twice(i32 noundef range(i32 0, 60) %x) {
  %t0 = urem i32 %x, 10
  %t1 = mul i32 %t0, 6
  %t2 = udiv i32 %x, 10
  %t3 = add i32 %t1, %t2
  %t4 = urem i32 %t3, 6
  %t5 = mul i32 %t4, 10
  %t6 = udiv i32 %t3, 6
  %t7 = add i32 %t5, %t6
  ret i32 %t7
}
define i32 @s_transpose_twice.want(i32 noundef range(i32 0, 60) %x) {
  ret i32 %x
}

; m x n transposed twice, x < m*n
define i64 @s_transpose_twice_r(i64 noundef %x, i64 noundef %m, i64 noundef %n) {
  %t0 = mul nuw i64 %m, %n
  %t1 = icmp ult i64 %x, %t0
  call void @llvm.assume(i1 %t1)
  %t2 = urem i64 %x, %n
  %t3 = mul nuw i64 %t2, %m
  %t4 = udiv i64 %x, %n
  %t5 = add nuw i64 %t3, %t4
  %t6 = urem i64 %t5, %m
  %t7 = mul nuw i64 %t6, %n
  %t8 = udiv i64 %t5, %m
  %t9 = add nuw i64 %t7, %t8
  ret i64 %t9
}
define i64 @s_transpose_twice_r.want(i64 noundef %x, i64 noundef %m, i64 noundef %n) {
  %t0 = mul nuw i64 %m, %n
  %t1 = icmp ult i64 %x, %t0
  call void @llvm.assume(i1 %t1)
  ret i64 %x
}

; NCHW -> NHWC -> NCHW
define i64 @s_nchw_nhwc_back_r(i64 noundef %x, i64 noundef %c, i64 noundef %h, i64 noundef %w) {
  %t0 = urem i64 %x, %w
  %t1 = udiv i64 %x, %w
  %t2 = urem i64 %t1, %h
  %t3 = udiv i64 %t1, %h
  %t4 = urem i64 %t3, %c
  %t5 = udiv i64 %t3, %c
  %t6 = mul nuw i64 %t5, %h
  %t7 = add nuw i64 %t6, %t2
  %t8 = mul nuw i64 %t7, %w
  %t9 = add nuw i64 %t8, %t0
  %t10 = mul nuw i64 %t9, %c
  %t11 = add nuw i64 %t10, %t4
  %t12 = urem i64 %t11, %c
  %t13 = udiv i64 %t11, %c
  %t14 = urem i64 %t13, %w
  %t15 = udiv i64 %t13, %w
  %t16 = urem i64 %t15, %h
  %t17 = udiv i64 %t15, %h
  %t18 = mul nuw i64 %t17, %c
  %t19 = add nuw i64 %t18, %t12
  %t20 = mul nuw i64 %t19, %h
  %t21 = add nuw i64 %t20, %t16
  %t22 = mul nuw i64 %t21, %w
  %t23 = add nuw i64 %t22, %t14
  ret i64 %t23
}
define i64 @s_nchw_nhwc_back_r.want(i64 noundef %x, i64 noundef %c, i64 noundef %h, i64 noundef %w) {
  ret i64 %x
}

; ---- floordiv, mod and ceildiv as mlir-opt 22 lowers them ----

; (x - x mod 4 + 4) mod 4
define i64 @m_mod4_zero(i64 noundef %x) {
  %v2 = srem i64 %x, 4
  %v3 = icmp slt i64 %v2, 0
  %v4 = add i64 %v2, 4
  %v5 = select i1 %v3, i64 %v4, i64 %v2
  %v6 = mul nsw i64 %v5, -1
  %v7 = add i64 %x, %v6
  %v8 = add i64 %v7, 4
  %v9 = srem i64 %v8, 4
  %v10 = icmp slt i64 %v9, 0
  %v11 = add i64 %v9, 4
  %v12 = select i1 %v10, i64 %v11, i64 %v9
  ret i64 %v12
}
define i64 @m_mod4_zero.want(i64 noundef %x) {
  ret i64 0
}

; (x - x mod 6 + 6) mod 6; the adds have no nsw, so x needs a range
define i64 @m_mod6_zero(i64 noundef range(i64 -1099511627776, 1099511627776) %x) {
  %v2 = srem i64 %x, 6
  %v3 = icmp slt i64 %v2, 0
  %v4 = add i64 %v2, 6
  %v5 = select i1 %v3, i64 %v4, i64 %v2
  %v6 = mul nsw i64 %v5, -1
  %v7 = add i64 %x, %v6
  %v8 = add i64 %v7, 6
  %v9 = srem i64 %v8, 6
  %v10 = icmp slt i64 %v9, 0
  %v11 = add i64 %v9, 6
  %v12 = select i1 %v10, i64 %v11, i64 %v9
  ret i64 %v12
}
define i64 @m_mod6_zero.want(i64 noundef range(i64 -1099511627776, 1099511627776) %x) {
  ret i64 0
}

; x floordiv 8
define i64 @m_floordiv_pow2(i64 noundef %x) {
  %v2 = icmp slt i64 %x, 0
  %v3 = sub i64 -1, %x
  %v4 = select i1 %v2, i64 %v3, i64 %x
  %v5 = sdiv i64 %v4, 8
  %v6 = sub i64 -1, %v5
  %v7 = select i1 %v2, i64 %v6, i64 %v5
  ret i64 %v7
}
define i64 @m_floordiv_pow2.want(i64 noundef %x) {
  %t0 = ashr i64 %x, 3
  ret i64 %t0
}

; x mod 8
define i64 @m_mod_pow2(i64 noundef %x) {
  %v2 = srem i64 %x, 8
  %v3 = icmp slt i64 %v2, 0
  %v4 = add i64 %v2, 8
  %v5 = select i1 %v3, i64 %v4, i64 %v2
  ret i64 %v5
}
define i64 @m_mod_pow2.want(i64 noundef %x) {
  %t0 = and i64 %x, 7
  ret i64 %t0
}

; (x floordiv 6)*6 + x mod 6
define i64 @m_trip2(i64 noundef %x) {
  %v2 = icmp slt i64 %x, 0
  %v3 = sub i64 -1, %x
  %v4 = select i1 %v2, i64 %v3, i64 %x
  %v5 = sdiv i64 %v4, 6
  %v6 = sub i64 -1, %v5
  %v7 = select i1 %v2, i64 %v6, i64 %v5
  %v8 = srem i64 %x, 6
  %v9 = icmp slt i64 %v8, 0
  %v10 = add i64 %v8, 6
  %v11 = select i1 %v9, i64 %v10, i64 %v8
  %v12 = mul nsw i64 %v7, 6
  %v13 = add i64 %v12, %v11
  ret i64 %v13
}
define i64 @m_trip2.want(i64 noundef %x) {
  ret i64 %x
}

; (x floordiv n)*n + x mod n, n > 0
define i64 @m_trip2_r(i64 noundef %x, i64 noundef %n) {
  %t0 = icmp sgt i64 %n, 0
  call void @llvm.assume(i1 %t0)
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
define i64 @m_trip2_r.want(i64 noundef %x, i64 noundef %n) {
  %t0 = icmp sgt i64 %n, 0
  call void @llvm.assume(i1 %t0)
  ret i64 %x
}

; (6x) ceildiv 3
define i64 @m_ceil_of_multiple(i64 noundef range(i64 -1099511627776, 1099511627776) %x) {
  %v2 = mul nsw i64 %x, 6
  %v3 = icmp sle i64 %v2, 0
  %v4 = sub i64 0, %v2
  %v5 = sub i64 %v2, 1
  %v6 = select i1 %v3, i64 %v4, i64 %v5
  %v7 = sdiv i64 %v6, 3
  %v8 = sub i64 0, %v7
  %v9 = add i64 %v7, 1
  %v10 = select i1 %v3, i64 %v8, i64 %v9
  ret i64 %v10
}
define i64 @m_ceil_of_multiple.want(i64 noundef range(i64 -1099511627776, 1099511627776) %x) {
  %t0 = mul i64 %x, 2
  ret i64 %t0
}

; x ceildiv 5 - (x + 4) floordiv 5
define i64 @m_ceil_floor(i64 noundef range(i64 -1099511627776, 1099511627776) %x) {
  %v2 = icmp sle i64 %x, 0
  %v3 = sub i64 0, %x
  %v4 = sub i64 %x, 1
  %v5 = select i1 %v2, i64 %v3, i64 %v4
  %v6 = sdiv i64 %v5, 5
  %v7 = sub i64 0, %v6
  %v8 = add i64 %v6, 1
  %v9 = select i1 %v2, i64 %v7, i64 %v8
  %v10 = add i64 %x, 4
  %v11 = icmp slt i64 %v10, 0
  %v12 = sub i64 -1, %v10
  %v13 = select i1 %v11, i64 %v12, i64 %v10
  %v14 = sdiv i64 %v13, 5
  %v15 = sub i64 -1, %v14
  %v16 = select i1 %v11, i64 %v15, i64 %v14
  %v17 = mul nsw i64 %v16, -1
  %v18 = add i64 %v9, %v17
  ret i64 %v18
}
define i64 @m_ceil_floor.want(i64 noundef range(i64 -1099511627776, 1099511627776) %x) {
  ret i64 0
}

; (12i + j) floordiv 12, j < 12, i of either sign
define i64 @m_row(i64 noundef range(i64 -1099511627776, 1099511627776) %i, i64 noundef range(i64 0, 12) %j) {
  %v3 = mul nsw i64 %i, 12
  %v4 = add i64 %v3, %j
  %v5 = icmp slt i64 %v4, 0
  %v6 = sub i64 -1, %v4
  %v7 = select i1 %v5, i64 %v6, i64 %v4
  %v8 = sdiv i64 %v7, 12
  %v9 = sub i64 -1, %v8
  %v10 = select i1 %v5, i64 %v9, i64 %v8
  ret i64 %v10
}
define i64 @m_row.want(i64 noundef range(i64 -1099511627776, 1099511627776) %i, i64 noundef range(i64 0, 12) %j) {
  ret i64 %i
}

; linearize_index(delinearize_index(x)), positive extents
define i64 @m_delinearize3_r(i64 noundef %x, i64 noundef %m, i64 noundef %n) {
  %t0 = icmp sgt i64 %m, 0
  call void @llvm.assume(i1 %t0)
  %t1 = icmp sgt i64 %n, 0
  call void @llvm.assume(i1 %t1)
  %v4 = mul nuw nsw i64 %n, %m
  %v5 = sdiv i64 %x, %v4
  %v6 = mul i64 %v5, %v4
  %v7 = icmp ne i64 %x, %v6
  %v8 = icmp slt i64 %x, 0
  %v9 = icmp slt i64 %v4, 0
  %v10 = icmp ne i1 %v8, %v9
  %v11 = and i1 %v7, %v10
  %v12 = add i64 %v5, -1
  %v13 = select i1 %v11, i64 %v12, i64 %v5
  %v14 = srem i64 %x, %v4
  %v15 = icmp slt i64 %v14, 0
  %v16 = add nsw i64 %v14, %v4
  %v17 = select i1 %v15, i64 %v16, i64 %v14
  %v18 = sdiv i64 %v17, %n
  %v19 = srem i64 %x, %n
  %v20 = icmp slt i64 %v19, 0
  %v21 = add nsw i64 %v19, %n
  %v22 = select i1 %v20, i64 %v21, i64 %v19
  %v23 = mul nsw i64 %n, %m
  %v24 = mul nsw i64 %v13, %v23
  %v25 = mul nsw i64 %v18, %n
  %v26 = add nsw i64 %v24, %v25
  %v27 = add nsw i64 %v26, %v22
  ret i64 %v27
}
define i64 @m_delinearize3_r.want(i64 noundef %x, i64 noundef %m, i64 noundef %n) {
  %t0 = icmp sgt i64 %m, 0
  call void @llvm.assume(i1 %t0)
  %t1 = icmp sgt i64 %n, 0
  call void @llvm.assume(i1 %t1)
  ret i64 %x
}

; ---- addresses ----

; &p[i/7][i%7]
define ptr @gep_round_trip(ptr noundef %p, i64 noundef %i) {
  %q = udiv i64 %i, 7
  %m = urem i64 %i, 7
  %r = getelementptr inbounds [7 x i32], ptr %p, i64 %q, i64 %m
  ret ptr %r
}
define ptr @gep_round_trip.want(ptr noundef %p, i64 noundef %i) {
  %r = getelementptr i32, ptr %p, i64 %i
  ret ptr %r
}

; &p[i>>3][i&7]
define ptr @gep_round_trip_bits(ptr noundef %p, i64 noundef %i) {
  %q = lshr i64 %i, 3
  %m = and i64 %i, 7
  %r = getelementptr inbounds [8 x i32], ptr %p, i64 %q, i64 %m
  ret ptr %r
}
define ptr @gep_round_trip_bits.want(ptr noundef %p, i64 noundef %i) {
  %r = getelementptr i32, ptr %p, i64 %i
  ret ptr %r
}

; (p + i/n*n) + i%n
define ptr @gep_round_trip_runtime(ptr noundef %p, i64 noundef %i, i64 noundef %n) {
  %q = udiv i64 %i, %n
  %m = urem i64 %i, %n
  %o = mul i64 %q, %n
  %a = getelementptr inbounds i32, ptr %p, i64 %o
  %r = getelementptr inbounds i32, ptr %a, i64 %m
  ret ptr %r
}
define ptr @gep_round_trip_runtime.want(ptr noundef %p, i64 noundef %i, i64 noundef %n) {
  %r = getelementptr i32, ptr %p, i64 %i
  ret ptr %r
}

declare void @llvm.assume(i1 noundef)
