!mod$ v1 sum:e7bddc165735a4a1
module module8
contains
subroutine compute(n,a0,a1,a2,r)
integer(4)::n(1_8:4_8)
real(8),allocatable::a0(:,:)
real(8),allocatable::a1(:,:)
real(8),allocatable::a2(:,:)
real(8),allocatable::r(:,:)
end
end
