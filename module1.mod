!mod$ v1 sum:18b4802f407b1b40
module module1
contains
subroutine compute(n,a0,a1,a2,r)
integer(4)::n(1_8:4_8)
real(8)::a0(:,:)
real(8)::a1(:,:)
real(8)::a2(:,:)
real(8)::r(:,:)
end
end
