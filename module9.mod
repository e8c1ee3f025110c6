!mod$ v1 sum:cce19ecbbdcf002d
module module9
contains
subroutine compute(n,a0,a1,r)
integer(4)::n(1_8:3_8)
integer(4),allocatable::a0(:,:)
integer(4),allocatable::a1(:,:)
integer(4),allocatable::r(:,:)
end
end
