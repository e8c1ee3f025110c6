; Four interleaves are four instructions. With SSE2, two other permutations are many more.
; RUN: %opt -passes=chainfold-reshape -mtriple=x86_64 -S %s | FileCheck %s

; CHECK-COUNT-2: shufflevector <16 x i8>
; CHECK-COUNT-2: shufflevector <8 x i16>
define void @pixels(<16 x i8> %a, <16 x i8> %b, ptr %first, ptr %second) {
  %low = shufflevector <16 x i8> %a, <16 x i8> %b, <16 x i32> <i32 0, i32 16, i32 1, i32 17, i32 2, i32 18, i32 3, i32 19, i32 4, i32 20, i32 5, i32 21, i32 6, i32 22, i32 7, i32 23>
  %high = shufflevector <16 x i8> %a, <16 x i8> %b, <16 x i32> <i32 8, i32 24, i32 9, i32 25, i32 10, i32 26, i32 11, i32 27, i32 12, i32 28, i32 13, i32 29, i32 14, i32 30, i32 15, i32 31>
  %x = bitcast <16 x i8> %low to <8 x i16>
  %y = bitcast <16 x i8> %high to <8 x i16>
  %p = shufflevector <8 x i16> %x, <8 x i16> %y, <8 x i32> <i32 0, i32 8, i32 1, i32 9, i32 2, i32 10, i32 3, i32 11>
  %q = shufflevector <8 x i16> %x, <8 x i16> %y, <8 x i32> <i32 4, i32 12, i32 5, i32 13, i32 6, i32 14, i32 7, i32 15>
  store <8 x i16> %p, ptr %first
  store <8 x i16> %q, ptr %second
  ret void
}
