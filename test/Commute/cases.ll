; RUN: %opt -passes=chainfold-commute -S %s | %python %S/Inputs/compare_costs.py %s
; RUN: opt -O3 -vectorize-slp=false -S %s > %t.stock
; RUN: %opt -O3 -vectorize-slp=false -S %s | %python %S/Inputs/compare_costs.py %t.stock
; RUN: %opt -O3 -S %s | FileCheck %s
;
; @NAME is an input and @NAME.want an equivalent form that is at least as good.
; Loops run max(%n, 1) times; %in and %out hold that many elements (at least 4).

; ---- Sharing inside one block ----

; a+b+c and a+c+d share a+c.
define void @add_overlap(i32 %a, i32 %b, i32 %c, i32 %d, ptr %out) {
  %t = add i32 %a, %b
  %x = add i32 %t, %c
  %u = add i32 %a, %d
  %y = add i32 %u, %c
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  ret void
}

define void @add_overlap.want(i32 %a, i32 %b, i32 %c, i32 %d, ptr %out) {
  %s = add i32 %a, %c
  %x = add i32 %s, %b
  %y = add i32 %s, %d
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  ret void
}

; a*b*c*d contains b*d.
define void @mul_subset(i32 %a, i32 %b, i32 %c, i32 %d, ptr %out) {
  %t = mul i32 %a, %b
  %u = mul i32 %t, %c
  %x = mul i32 %u, %d
  %y = mul i32 %b, %d
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  ret void
}

define void @mul_subset.want(i32 %a, i32 %b, i32 %c, i32 %d, ptr %out) {
  %y = mul i32 %b, %d
  %t = mul i32 %y, %a
  %x = mul i32 %t, %c
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  ret void
}

; a+b+c+d contains b+c+d.
define void @add_subset3(i32 %a, i32 %b, i32 %c, i32 %d, ptr %out) {
  %t = add i32 %d, %b
  %x = add i32 %t, %c
  %u = add i32 %a, %b
  %v = add i32 %u, %c
  %y = add i32 %v, %d
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  ret void
}

define void @add_subset3.want(i32 %a, i32 %b, i32 %c, i32 %d, ptr %out) {
  %t = add i32 %d, %b
  %x = add i32 %t, %c
  %y = add i32 %x, %a
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  ret void
}

; Two five-term xors share three terms.
define void @xor_overlap3(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e, i32 %f, i32 %g, ptr %out) {
  %t = xor i32 %a, %e
  %t1 = xor i32 %t, %b
  %t2 = xor i32 %t1, %f
  %x = xor i32 %t2, %g
  %u = xor i32 %g, %c
  %u1 = xor i32 %u, %f
  %u2 = xor i32 %u1, %d
  %y = xor i32 %u2, %e
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  ret void
}

define void @xor_overlap3.want(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e, i32 %f, i32 %g, ptr %out) {
  %t = xor i32 %e, %f
  %s = xor i32 %t, %g
  %t1 = xor i32 %s, %a
  %x = xor i32 %t1, %b
  %u = xor i32 %s, %c
  %y = xor i32 %u, %d
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  ret void
}

; A sum of four whose two halves are both needed elsewhere.
define void @add_two_pairs(i32 %a, i32 %b, i32 %c, i32 %d, ptr %out) {
  %x = add i32 %a, %c
  %y = add i32 %b, %d
  %t = add i32 %a, %b
  %u = add i32 %t, %c
  %z = add i32 %u, %d
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  %out2 = getelementptr inbounds i32, ptr %out, i64 2
  store i32 %z, ptr %out2
  ret void
}

define void @add_two_pairs.want(i32 %a, i32 %b, i32 %c, i32 %d, ptr %out) {
  %x = add i32 %a, %c
  %y = add i32 %b, %d
  %z = add i32 %x, %y
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  %out2 = getelementptr inbounds i32, ptr %out, i64 2
  store i32 %z, ptr %out2
  ret void
}

; Equal sums, each with a partial sum that has a second use.
define void @add_hidden_by_use(i32 %a, i32 %b, i32 %c, ptr %out) {
  %t = add i32 %a, %b
  %x = add i32 %t, %c
  %u = add i32 %b, %c
  %y = add i32 %u, %a
  store i32 %t, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %u, ptr %out1
  %out2 = getelementptr inbounds i32, ptr %out, i64 2
  store i32 %x, ptr %out2
  %out3 = getelementptr inbounds i32, ptr %out, i64 3
  store i32 %y, ptr %out3
  ret void
}

define void @add_hidden_by_use.want(i32 %a, i32 %b, i32 %c, ptr %out) {
  %t = add i32 %a, %b
  %x = add i32 %t, %c
  %u = add i32 %b, %c
  store i32 %t, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %u, ptr %out1
  %out2 = getelementptr inbounds i32, ptr %out, i64 2
  store i32 %x, ptr %out2
  %out3 = getelementptr inbounds i32, ptr %out, i64 3
  store i32 %x, ptr %out3
  ret void
}

; Three overlapping windows of four terms.
define void @add_window(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e, i32 %f, ptr %out) {
  %t = add i32 %a, %b
  %t1 = add i32 %t, %c
  %x = add i32 %t1, %d
  %u = add i32 %b, %c
  %u1 = add i32 %u, %d
  %y = add i32 %u1, %e
  %v = add i32 %c, %d
  %v1 = add i32 %v, %e
  %z = add i32 %v1, %f
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  %out2 = getelementptr inbounds i32, ptr %out, i64 2
  store i32 %z, ptr %out2
  ret void
}

define void @add_window.want(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e, i32 %f, ptr %out) {
  %s = add i32 %c, %d
  %t = add i32 %s, %b
  %x = add i32 %t, %a
  %y = add i32 %t, %e
  %u = add i32 %s, %e
  %z = add i32 %u, %f
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  %out2 = getelementptr inbounds i32, ptr %out, i64 2
  store i32 %z, ptr %out2
  ret void
}

; The four products of three out of four factors.
define void @mul_all_but_one(i32 %a, i32 %b, i32 %c, i32 %d, ptr %out) {
  %t = mul i32 %b, %c
  %w = mul i32 %t, %d
  %u = mul i32 %a, %c
  %x = mul i32 %u, %d
  %v = mul i32 %a, %b
  %y = mul i32 %v, %d
  %z = mul i32 %v, %c
  store i32 %w, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %x, ptr %out1
  %out2 = getelementptr inbounds i32, ptr %out, i64 2
  store i32 %y, ptr %out2
  %out3 = getelementptr inbounds i32, ptr %out, i64 3
  store i32 %z, ptr %out3
  ret void
}

define void @mul_all_but_one.want(i32 %a, i32 %b, i32 %c, i32 %d, ptr %out) {
  %u = mul i32 %c, %d
  %v = mul i32 %a, %b
  %w = mul i32 %u, %b
  %x = mul i32 %u, %a
  %y = mul i32 %v, %d
  %z = mul i32 %v, %c
  store i32 %w, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %x, ptr %out1
  %out2 = getelementptr inbounds i32, ptr %out, i64 2
  store i32 %y, ptr %out2
  %out3 = getelementptr inbounds i32, ptr %out, i64 3
  store i32 %z, ptr %out3
  ret void
}

; b-a+c contains b+c.
define void @add_through_sub(i32 %a, i32 %b, i32 %c, ptr %out) {
  %x = add i32 %b, %c
  %t = sub i32 %b, %a
  %y = add i32 %t, %c
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  ret void
}

define void @add_through_sub.want(i32 %a, i32 %b, i32 %c, ptr %out) {
  %x = add i32 %b, %c
  %y = sub i32 %x, %a
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  ret void
}

; a+b+7 contains b+7.
define void @add_constant_pair(i32 %a, i32 %b, ptr %out) {
  %x = add i32 %b, 7
  %t = add i32 %a, %b
  %y = add i32 %t, 7
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  ret void
}

define void @add_constant_pair.want(i32 %a, i32 %b, ptr %out) {
  %x = add i32 %b, 7
  %y = add i32 %x, %a
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  ret void
}

; An eleven-term sum contains j+k.
define void @add_wide(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e, i32 %f, i32 %g, i32 %h, i32 %i, i32 %j, i32 %k, ptr %out) {
  %x0 = add i32 %a, %b
  %x1 = add i32 %x0, %c
  %x2 = add i32 %x1, %d
  %x3 = add i32 %x2, %e
  %x4 = add i32 %x3, %f
  %x5 = add i32 %x4, %g
  %x6 = add i32 %x5, %h
  %x7 = add i32 %x6, %i
  %x8 = add i32 %x7, %j
  %x = add i32 %x8, %k
  %y = add i32 %j, %k
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  ret void
}

define void @add_wide.want(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e, i32 %f, i32 %g, i32 %h, i32 %i, i32 %j, i32 %k, ptr %out) {
  %y = add i32 %j, %k
  %x0 = add i32 %y, %a
  %x1 = add i32 %x0, %b
  %x2 = add i32 %x1, %c
  %x3 = add i32 %x2, %d
  %x4 = add i32 %x3, %e
  %x5 = add i32 %x4, %f
  %x6 = add i32 %x5, %g
  %x7 = add i32 %x6, %h
  %x = add i32 %x7, %i
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  ret void
}

; One maximum of four, bracketed two ways.
define void @smax_same(i32 %a, i32 %b, i32 %c, i32 %d, ptr %out) {
  %t = call i32 @llvm.smax.i32(i32 %a, i32 %b)
  %u = call i32 @llvm.smax.i32(i32 %c, i32 %d)
  %x = call i32 @llvm.smax.i32(i32 %t, i32 %u)
  %v = call i32 @llvm.smax.i32(i32 %a, i32 %c)
  %w = call i32 @llvm.smax.i32(i32 %b, i32 %d)
  %y = call i32 @llvm.smax.i32(i32 %v, i32 %w)
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  ret void
}

define void @smax_same.want(i32 %a, i32 %b, i32 %c, i32 %d, ptr %out) {
  %t = call i32 @llvm.smax.i32(i32 %a, i32 %b)
  %u = call i32 @llvm.smax.i32(i32 %c, i32 %d)
  %x = call i32 @llvm.smax.i32(i32 %t, i32 %u)
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %x, ptr %out1
  ret void
}

; min(a,b,c) and min(b,c,d) share min(b,c).
define void @umin_overlap(i32 %a, i32 %b, i32 %c, i32 %d, ptr %out) {
  %t = call i32 @llvm.umin.i32(i32 %a, i32 %b)
  %x = call i32 @llvm.umin.i32(i32 %t, i32 %c)
  %u = call i32 @llvm.umin.i32(i32 %c, i32 %d)
  %y = call i32 @llvm.umin.i32(i32 %u, i32 %b)
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  ret void
}

define void @umin_overlap.want(i32 %a, i32 %b, i32 %c, i32 %d, ptr %out) {
  %s = call i32 @llvm.umin.i32(i32 %b, i32 %c)
  %x = call i32 @llvm.umin.i32(i32 %s, i32 %a)
  %y = call i32 @llvm.umin.i32(i32 %s, i32 %d)
  store i32 %x, ptr %out
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  ret void
}

; A leaf repeated far apart in one minimum.
define i32 @smin_repeated_leaf(i32 %a, i32 %b, i32 %c, i32 %d) {
  %t = call i32 @llvm.smin.i32(i32 %a, i32 %b)
  %u = call i32 @llvm.smin.i32(i32 %t, i32 %c)
  %v = call i32 @llvm.smin.i32(i32 %u, i32 %d)
  %x = call i32 @llvm.smin.i32(i32 %v, i32 %a)
  ret i32 %x
}

define i32 @smin_repeated_leaf.want(i32 %a, i32 %b, i32 %c, i32 %d) {
  %t = call i32 @llvm.smin.i32(i32 %a, i32 %b)
  %u = call i32 @llvm.smin.i32(i32 %t, i32 %c)
  %x = call i32 @llvm.smin.i32(i32 %u, i32 %d)
  ret i32 %x
}

; Floating-point maxima that share two terms; no flags are needed.
define void @maximum_overlap(double %a, double %b, double %c, double %d, ptr %out) {
  %t = call double @llvm.maximum.f64(double %a, double %b)
  %x = call double @llvm.maximum.f64(double %t, double %c)
  %u = call double @llvm.maximum.f64(double %c, double %d)
  %y = call double @llvm.maximum.f64(double %u, double %b)
  store double %x, ptr %out
  %out1 = getelementptr inbounds double, ptr %out, i64 1
  store double %y, ptr %out1
  ret void
}

define void @maximum_overlap.want(double %a, double %b, double %c, double %d, ptr %out) {
  %s = call double @llvm.maximum.f64(double %b, double %c)
  %x = call double @llvm.maximum.f64(double %s, double %a)
  %y = call double @llvm.maximum.f64(double %s, double %d)
  store double %x, ptr %out
  %out1 = getelementptr inbounds double, ptr %out, i64 1
  store double %y, ptr %out1
  ret void
}

; a*b*c*d contains b*c*d. Equal only up to rounding, as reassoc allows.
define void @fmul_subset3(double %a, double %b, double %c, double %d, ptr %out) {
  %t = fmul reassoc nsz double %d, %b
  %x = fmul reassoc nsz double %t, %c
  %u = fmul reassoc nsz double %a, %b
  %v = fmul reassoc nsz double %u, %c
  %y = fmul reassoc nsz double %v, %d
  store double %x, ptr %out
  %out1 = getelementptr inbounds double, ptr %out, i64 1
  store double %y, ptr %out1
  ret void
}

define void @fmul_subset3.want(double %a, double %b, double %c, double %d, ptr %out) {
  %t = fmul reassoc nsz double %d, %b
  %x = fmul reassoc nsz double %t, %c
  %y = fmul reassoc nsz double %x, %a
  store double %x, ptr %out
  %out1 = getelementptr inbounds double, ptr %out, i64 1
  store double %y, ptr %out1
  ret void
}

; One conjunction of three i1 values, bracketed two ways.
define void @bool_same(i1 %a, i1 %b, i1 %c, ptr %out) {
  %t = and i1 %a, %b
  %x = and i1 %t, %c
  %u = and i1 %b, %c
  %y = and i1 %u, %a
  store i1 %x, ptr %out
  %out1 = getelementptr inbounds i1, ptr %out, i64 1
  store i1 %y, ptr %out1
  ret void
}

define void @bool_same.want(i1 %a, i1 %b, i1 %c, ptr %out) {
  %t = and i1 %a, %b
  %x = and i1 %t, %c
  store i1 %x, ptr %out
  %out1 = getelementptr inbounds i1, ptr %out, i64 1
  store i1 %x, ptr %out1
  ret void
}

; ---- Sharing across blocks ----

; A guarded sum contains a pair from the dominating block.
define void @dominated_pair(i32 %a, i32 %b, i32 %c, i1 %p, ptr %out) {
entry:
  %x = add i32 %b, %c
  store i32 %x, ptr %out
  br i1 %p, label %then, label %exit
then:
  %t = add i32 %a, %b
  %y = add i32 %t, %c
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  br label %exit
exit:
  ret void
}

define void @dominated_pair.want(i32 %a, i32 %b, i32 %c, i1 %p, ptr %out) {
entry:
  %x = add i32 %b, %c
  store i32 %x, ptr %out
  br i1 %p, label %then, label %exit
then:
  %y = add i32 %x, %a
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  br label %exit
exit:
  ret void
}

; A guarded product contains a triple from the dominating block.
define void @dominated_subset3(i32 %a, i32 %b, i32 %c, i32 %d, i1 %p, ptr %out) {
entry:
  %t = mul i32 %b, %c
  %x = mul i32 %t, %d
  store i32 %x, ptr %out
  br i1 %p, label %then, label %exit
then:
  %u = mul i32 %a, %d
  %v = mul i32 %u, %b
  %y = mul i32 %v, %c
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  br label %exit
exit:
  ret void
}

define void @dominated_subset3.want(i32 %a, i32 %b, i32 %c, i32 %d, i1 %p, ptr %out) {
entry:
  %t = mul i32 %b, %c
  %x = mul i32 %t, %d
  store i32 %x, ptr %out
  br i1 %p, label %then, label %exit
then:
  %y = mul i32 %x, %a
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  br label %exit
exit:
  ret void
}

; A guarded maximum contains a pair from the dominating block.
define void @dominated_umax(i32 %a, i32 %b, i32 %c, i1 %p, ptr %out) {
entry:
  %x = call i32 @llvm.umax.i32(i32 %b, i32 %c)
  store i32 %x, ptr %out
  br i1 %p, label %then, label %exit
then:
  %t = call i32 @llvm.umax.i32(i32 %a, i32 %b)
  %y = call i32 @llvm.umax.i32(i32 %t, i32 %c)
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  br label %exit
exit:
  ret void
}

define void @dominated_umax.want(i32 %a, i32 %b, i32 %c, i1 %p, ptr %out) {
entry:
  %x = call i32 @llvm.umax.i32(i32 %b, i32 %c)
  store i32 %x, ptr %out
  br i1 %p, label %then, label %exit
then:
  %y = call i32 @llvm.umax.i32(i32 %x, i32 %a)
  %out1 = getelementptr inbounds i32, ptr %out, i64 1
  store i32 %y, ptr %out1
  br label %exit
exit:
  ret void
}

; ---- Loops and latency: count work per iteration, or chain depth, not size ----

; max(a,b) is loop invariant.
define void @loop_smax_invariant(i32 %a, i32 %b, ptr %in, i64 %n, ptr %out) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i1, %loop ]
  %src = getelementptr inbounds i32, ptr %in, i64 %i
  %x = load i32, ptr %src
  %t = call i32 @llvm.smax.i32(i32 %a, i32 %x)
  %y = call i32 @llvm.smax.i32(i32 %t, i32 %b)
  %dst = getelementptr inbounds i32, ptr %out, i64 %i
  store i32 %y, ptr %dst
  %i1 = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %i1, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define void @loop_smax_invariant.want(i32 %a, i32 %b, ptr %in, i64 %n, ptr %out) {
entry:
  %t = call i32 @llvm.smax.i32(i32 %a, i32 %b)
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i1, %loop ]
  %src = getelementptr inbounds i32, ptr %in, i64 %i
  %x = load i32, ptr %src
  %y = call i32 @llvm.smax.i32(i32 %t, i32 %x)
  %dst = getelementptr inbounds i32, ptr %out, i64 %i
  store i32 %y, ptr %dst
  %i1 = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %i1, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; x+a is shared, but hoisting a+b and a+c leaves less in the loop.
define void @loop_hoist_beats_sharing(i32 %a, i32 %b, i32 %c, ptr %in, i64 %n, ptr %out) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i1, %loop ]
  %src = getelementptr inbounds i32, ptr %in, i64 %i
  %x = load i32, ptr %src
  %s = add i32 %x, %a
  %u = add i32 %s, %b
  %v = add i32 %s, %c
  %y = mul i32 %u, %v
  %dst = getelementptr inbounds i32, ptr %out, i64 %i
  store i32 %y, ptr %dst
  %i1 = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %i1, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define void @loop_hoist_beats_sharing.want(i32 %a, i32 %b, i32 %c, ptr %in, i64 %n, ptr %out) {
entry:
  %s = add i32 %a, %b
  %t = add i32 %a, %c
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i1, %loop ]
  %src = getelementptr inbounds i32, ptr %in, i64 %i
  %x = load i32, ptr %src
  %u = add i32 %s, %x
  %v = add i32 %t, %x
  %y = mul i32 %u, %v
  %dst = getelementptr inbounds i32, ptr %out, i64 %i
  store i32 %y, ptr %dst
  %i1 = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %i1, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; The rotated accumulator belongs in the last multiplication: a recurrence of 2, not 4.
; CHECK-LABEL: @loop_carried_last(
; CHECK: %next = mul i32 %r,
define i32 @loop_carried_last(i32 %a, ptr %in, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i1, %loop ]
  %acc = phi i32 [ %a, %entry ], [ %next, %loop ]
  %src = getelementptr inbounds i32, ptr %in, i64 %i
  %x = load i32, ptr %src
  %u = lshr i32 %x, 3
  %v = lshr i32 %x, 7
  %r = call i32 @llvm.fshl.i32(i32 %acc, i32 %acc, i32 5)
  %s = mul i32 %r, %x
  %t = mul i32 %s, %u
  %next = mul i32 %t, %v
  %i1 = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %i1, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i32 %next
}

define i32 @loop_carried_last.want(i32 %a, ptr %in, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i1, %loop ]
  %acc = phi i32 [ %a, %entry ], [ %next, %loop ]
  %src = getelementptr inbounds i32, ptr %in, i64 %i
  %x = load i32, ptr %src
  %u = lshr i32 %x, 3
  %v = lshr i32 %x, 7
  %r = call i32 @llvm.fshl.i32(i32 %acc, i32 %acc, i32 5)
  %s = mul i32 %x, %u
  %t = mul i32 %s, %v
  %next = mul i32 %t, %r
  %i1 = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %i1, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i32 %next
}

; Already of depth 3; a linear chain has depth 7.
; CHECK-LABEL: @depth_balanced(
; CHECK-DAG: [[AB:%.*]] = mul i32 %a, %b
; CHECK-DAG: [[CD:%.*]] = mul i32 %c, %d
; CHECK-DAG: [[EF:%.*]] = mul i32 %e, %f
; CHECK-DAG: [[GH:%.*]] = mul i32 %g, %h
; CHECK-DAG: [[LOW:%.*]] = mul i32 [[AB]], [[CD]]
; CHECK-DAG: [[HIGH:%.*]] = mul i32 [[EF]], [[GH]]
; CHECK: mul i32 [[LOW]], [[HIGH]]
define i32 @depth_balanced(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e, i32 %f, i32 %g, i32 %h) {
  %s = mul i32 %a, %b
  %t = mul i32 %c, %d
  %u = mul i32 %e, %f
  %v = mul i32 %g, %h
  %x = mul i32 %s, %t
  %y = mul i32 %u, %v
  %z = mul i32 %x, %y
  ret i32 %z
}

define i32 @depth_balanced.want(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e, i32 %f, i32 %g, i32 %h) {
  %s = mul i32 %a, %b
  %t = mul i32 %c, %d
  %u = mul i32 %e, %f
  %v = mul i32 %g, %h
  %x = mul i32 %s, %t
  %y = mul i32 %u, %v
  %z = mul i32 %x, %y
  ret i32 %z
}

declare double @llvm.maximum.f64(double, double)
declare i32 @llvm.fshl.i32(i32, i32, i32)
declare i32 @llvm.smax.i32(i32, i32)
declare i32 @llvm.smin.i32(i32, i32)
declare i32 @llvm.umax.i32(i32, i32)
declare i32 @llvm.umin.i32(i32, i32)
