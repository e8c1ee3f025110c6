!mod$ v1 sum:a7e094eed7de2997
module module2
contains
subroutine compute(n,a0,a1,a2,r)
integer(4)::n(1_8:4_8)
real(8),allocatable::a0(:,:)
real(8),allocatable::a1(:,:)
real(8),allocatable::a2(:)
real(8),allocatable::r(:)
end
end
