!mod$ v1 sum:0668a182efe0a9b0
module module6
contains
subroutine compute(n,a0,a1,r)
integer(4)::n(1_8:3_8)
real(8)::a0(:,:)
real(8)::a1(:,:)
real(8)::r(:,:)
end
end
