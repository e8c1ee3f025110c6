; RUN: %opt -passes=chainfold-index -S %s | FileCheck %s

; x may be undef, and the quotient and the new remainder would each see their own.
; CHECK-LABEL: @undef_used_twice(
; CHECK-NEXT:  %x.fr = freeze i32 %x
; CHECK-NOT:   urem i32 {{.*}}, 42
define i32 @undef_used_twice(i32 %x) {
  %q = udiv i32 %x, 5
  %m = urem i32 %x, 42
  %r = urem i32 %m, 7
  %a = mul i32 %m, 3
  %b = add i32 %a, %q
  %c = add i32 %b, %r
  %d = sub i32 %c, %a
  ret i32 %d
}

; INT_MIN % -1 traps, though INT_MIN % (2 * -1) % -1 does not.
; CHECK-LABEL: @new_division_would_trap(
; CHECK:       srem i32 %x, %ab
; CHECK-NEXT:  srem i32 %r, %b
define i32 @new_division_would_trap(i32 noundef %x, i32 noundef %a, i32 noundef %b) {
  %ab = mul nsw i32 %a, %b
  %r = srem i32 %x, %ab
  %s = srem i32 %r, %b
  ret i32 %s
}

; CHECK-LABEL: @equal_digits(
; CHECK-NEXT:  icmp eq i64 {{%a, %b|%b, %a}}
define i1 @equal_digits(i64 noundef %a, i64 noundef %b, i64 noundef %n) {
  %qa = udiv i64 %a, %n
  %qb = udiv i64 %b, %n
  %ra = urem i64 %a, %n
  %rb = urem i64 %b, %n
  %q = icmp eq i64 %qa, %qb
  %r = icmp eq i64 %ra, %rb
  %both = select i1 %q, i1 %r, i1 false
  ret i1 %both
}

; CHECK-LABEL: @inside_the_matrix(
; CHECK:       ret i1 true
define i1 @inside_the_matrix(i64 %i, i64 %j, i64 %m, i64 %n) {
  %row = icmp ult i64 %i, %m
  call void @llvm.assume(i1 %row)
  %column = icmp ult i64 %j, %n
  call void @llvm.assume(i1 %column)
  %start = mul nuw i64 %i, %n
  %flat = add nuw i64 %start, %j
  %size = mul nuw i64 %m, %n
  %inside = icmp ult i64 %flat, %size
  ret i1 %inside
}

; An assumption that may not be reached is no fact.
; CHECK-LABEL: @assumed_later(
; CHECK:       udiv
define i64 @assumed_later(i64 %i, i64 %j, i64 %n) {
  %start = mul nuw i64 %i, %n
  %flat = add nuw i64 %start, %j
  %row = udiv i64 %flat, %n
  call void @may_exit(i64 %row)
  %column = icmp ult i64 %j, %n
  call void @llvm.assume(i1 %column)
  ret i64 %row
}

; CHECK-LABEL: @other_types(
; CHECK:       udiv i128
; CHECK:       udiv <2 x i32>
define void @other_types(i128 %x, <2 x i32> %v, ptr %p) {
  %q = udiv i128 %x, 7
  %r = urem i128 %x, 7
  %m = mul i128 %q, 7
  %s = add i128 %m, %r
  store volatile i128 %s, ptr %p
  %vq = udiv <2 x i32> %v, %v
  %vr = urem <2 x i32> %vq, %v
  %vs = add <2 x i32> %vq, %vr
  store volatile <2 x i32> %vs, ptr %p
  ret void
unreachable:
  %self = add i32 %digit, %self
  %digit = udiv i32 %self, 3
  br label %unreachable
}

declare void @may_exit(i64)
declare void @llvm.assume(i1)

; If the start is undef, the counter need not be above the next use of it.
; CHECK-LABEL: @counter_from_undef(
; CHECK:       %start.fr = freeze i8 %start
; CHECK:       sub nuw i8 %i, %start.fr
define i8 @counter_from_undef(i8 %start, i8 noundef %x, i1 noundef %again) {
entry:
  br label %loop
loop:
  %i = phi i8 [ %start, %entry ], [ %next, %loop ]
  %a = add i8 %i, %x
  %b = add i8 %start, %x
  %distance = sub i8 %a, %b
  %next = add nuw i8 %i, 1
  br i1 %again, label %loop, label %done
done:
  ret i8 %distance
}

; The result must agree with what the other user of the freeze sees.
; CHECK-LABEL: @freeze_of_undef_phi(
; CHECK:       %x.fr = freeze i8 %x
; CHECK-NOT:   udiv
define i8 @freeze_of_undef_phi(i1 noundef %c, i8 noundef %y, ptr %p) {
entry:
  br i1 %c, label %set, label %join
set:
  br label %join
join:
  %x = phi i8 [ undef, %entry ], [ %y, %set ]
  %sum = add i8 %x, 3
  %frozen = freeze i8 %sum
  store i8 %frozen, ptr %p
  %q = udiv i8 %frozen, 5
  %r = urem i8 %frozen, 5
  %m = mul i8 %q, 5
  %whole = add i8 %m, %r
  %back = sub i8 %whole, 3
  ret i8 %back
}

; CHECK-LABEL: @unreachable_user(
; CHECK:       trunc i64 %x to i32
define i64 @unreachable_user(i64 noundef %x) {
  %q = udiv i64 %x, 7
  %r = urem i64 %x, 7
  %q32 = trunc i64 %q to i32
  %r32 = trunc i64 %r to i32
  %m = mul i32 %q32, 7
  %sum = add i32 %m, %r32
  %wide = zext i32 %sum to i64
  ret i64 %wide
dead:
  %other = sext i32 %sum to i64
  ret i64 %other
}

; Respelling the digits of %v20 must not lose their bounds.
; CHECK-LABEL: @digits_of_permuted_index(
; CHECK:       ret i64 %x
define i64 @digits_of_permuted_index(i64 noundef %x, i64 noundef %n0, i64 noundef %n1, i64 noundef %n2) {
  %v0 = icmp sgt i64 %n0, 0
  call void @llvm.assume(i1 %v0)
  %v2 = icmp sgt i64 %n1, 0
  call void @llvm.assume(i1 %v2)
  %v4 = icmp sgt i64 %n2, 0
  call void @llvm.assume(i1 %v4)
  %v6 = icmp sge i64 %x, 0
  call void @llvm.assume(i1 %v6)
  %v8 = mul nsw i64 %n0, %n1
  %v9 = mul nsw i64 %v8, %n2
  %v10 = icmp slt i64 %x, %v9
  call void @llvm.assume(i1 %v10)
  %v12 = sdiv i64 %x, %n1
  %v13 = srem i64 %x, %n1
  %v14 = sdiv i64 %v12, %n2
  %v15 = srem i64 %v12, %n2
  %v16 = mul nsw i64 %n1, %n2
  %v17 = mul nsw i64 %v14, %v16
  %v18 = mul nsw i64 %v13, %n2
  %v19 = add nsw i64 %v18, %v15
  %v20 = add nsw i64 %v19, %v17
  %v21 = sdiv i64 %v20, %n0
  %v22 = srem i64 %v20, %n0
  %v23 = sdiv i64 %v21, %n1
  %v24 = srem i64 %v21, %n1
  %v25 = mul nsw i64 %v24, %n0
  %v26 = add nsw i64 %v25, %v22
  %v27 = mul nsw i64 %v26, %n2
  %v28 = add nsw i64 %v27, %v23
  %v29 = sdiv i64 %v28, %n2
  %v30 = srem i64 %v28, %n2
  %v31 = sdiv i64 %v29, %n0
  %v32 = srem i64 %v29, %n0
  %v33 = mul nsw i64 %v30, %n1
  %v34 = add nsw i64 %v33, %v31
  %v35 = mul nsw i64 %v34, %n0
  %v36 = add nsw i64 %v35, %v32
  %v37 = mul nsw i64 %n0, %n2
  %v38 = mul nsw i64 %v37, %n1
  %v39 = srem i64 %v36, %v38
  %v40 = mul nsw i64 %n1, %n2
  %v41 = sdiv i64 %v39, %v40
  %v42 = sdiv i64 %v39, %n2
  %v43 = srem i64 %v42, %n1
  %v44 = srem i64 %v39, %n2
  %v45 = mul nsw i64 %n2, %n1
  %v46 = mul nsw i64 %v41, %v45
  %v47 = mul nsw i64 %v44, %n1
  %v48 = add nsw i64 %v47, %v46
  %v49 = add nsw i64 %v48, %v43
  ret i64 %v49
}

; Without the freeze, nothing on the way to the address may be poison or undef.
; CHECK-LABEL: @frozen_subscript(
; CHECK:       %start.fr = freeze i64 %start
; CHECK:       [[ROW:%.*]] = freeze i64 %row
; CHECK:       [[SUM:%.*]] = add i64 [[ROW]], %j
; CHECK-NEXT:  getelementptr float, ptr %p, i64 [[SUM]]
define void @frozen_subscript(ptr %p, i64 %row, i64 %start, i64 %n) {
entry:
  %any = icmp slt i64 %start, %n
  br i1 %any, label %loop, label %done
loop:
  %j = phi i64 [ %start, %entry ], [ %next, %loop ]
  %sum = add nsw i64 %row, %j
  %frozen = freeze i64 %sum
  %address = getelementptr float, ptr %p, i64 %frozen
  store float 0.0, ptr %address
  %next = add nsw i64 %j, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
