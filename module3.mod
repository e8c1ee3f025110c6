!mod$ v1 sum:dfa376becb35a511
module module3
contains
subroutine compute(n,a0,a1,r)
integer(4)::n(1_8:3_8)
real(4)::a0(:,:)
real(4)::a1(:,:)
real(4)::r(:,:)
end
end
