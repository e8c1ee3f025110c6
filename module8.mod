!mod$ v1 sum:76111df29ee76b46
module module8
contains
subroutine compute(n,a0,a1,r)
integer(4)::n(1_8:3_8)
real(4)::a0(:,:)
real(4)::a1(:,:)
real(4)::r(:,:)
end
end
