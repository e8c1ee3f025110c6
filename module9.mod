!mod$ v1 sum:058f3ecaf2d7f38e
module module9
contains
subroutine compute(n,a0,a1,a2,r)
integer(4)::n(1_8:4_8)
real(4)::a0(1_8:17_8,1_8:16_8)
real(4)::a1(1_8:8_8,1_8:17_8)
real(4)::a2(1_8:17_8,1_8:8_8)
real(4)::r(1_8:16_8,1_8:17_8)
end
end
