!mod$ v1 sum:9f8e842bfbb0d5ad
module module7
contains
subroutine compute(n,a0,a1,a2,a3,r)
integer(4)::n(1_8:5_8)
real(8)::a0(:,:)
real(8)::a1(:,:)
real(8)::a2(:,:)
real(8)::a3(:,:)
real(8)::r(:,:)
end
end
