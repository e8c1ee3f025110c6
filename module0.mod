!mod$ v1 sum:9fe437500ded86b6
module module0
contains
subroutine compute(n,a0,a1,a2,a3,r)
integer(4)::n(1_8:5_8)
real(4)::a0(1_8:int(n(1_8),kind=8),1_8:int(n(2_8),kind=8))
real(4)::a1(1_8:int(n(2_8),kind=8),1_8:int(n(3_8),kind=8))
real(4)::a2(1_8:int(n(3_8),kind=8),1_8:int(n(4_8),kind=8))
real(4)::a3(1_8:int(n(4_8),kind=8))
real(4)::r(1_8:int(n(1_8),kind=8))
end
end
