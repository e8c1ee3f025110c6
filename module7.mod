!mod$ v1 sum:e2cf74c11ac46981
module module7
contains
subroutine compute(n,a0,a1,r)
integer(4)::n(1_8:3_8)
real(8)::a0(1_8:5_8,1_8:13_8)
real(8)::a1(1_8:13_8,1_8:5_8)
real(8)::r(1_8:5_8,1_8:5_8)
end
end
