!mod$ v1 sum:65739a6407436844
module module4
contains
subroutine compute(n,a0,a1,a2,a3,r)
integer(4)::n(1_8:5_8)
integer(4)::a0(:,:)
integer(4)::a1(:,:)
integer(4)::a2(:,:)
integer(4)::a3(:,:)
integer(4)::r(:,:)
end
end
