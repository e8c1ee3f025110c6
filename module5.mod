!mod$ v1 sum:5e9e9ea5d1e788df
module module5
contains
subroutine compute(n,a0,a1,a2,a3,r)
integer(4)::n(1_8:5_8)
real(8),allocatable::a0(:,:)
real(8),allocatable::a1(:,:)
real(8),allocatable::a2(:,:)
real(8),allocatable::a3(:)
real(8),allocatable::r(:)
end
end
