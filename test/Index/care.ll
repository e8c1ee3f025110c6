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
