!mod$ v1 sum:599722e2be314383
module module1
contains
subroutine compute(n,a0,a1,r)
integer(4)::n(1_8:3_8)
real(8),allocatable::a0(:,:)
real(8),allocatable::a1(:,:)
real(8),allocatable::r(:,:)
end
end
