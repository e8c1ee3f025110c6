!mod$ v1 sum:5088f34378629ca2
module module0
contains
subroutine compute(n,a0,a1,r)
integer(4)::n(1_8:3_8)
real(8)::a0(:,:)
real(8)::a1(:,:)
real(8)::r(:,:)
end
end
