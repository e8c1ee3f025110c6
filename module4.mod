!mod$ v1 sum:bf452a31f8639ec9
module module4
contains
subroutine compute(n,a0,a1,a2,r)
integer(4)::n(1_8:4_8)
integer(4)::a0(:,:)
integer(4)::a1(:,:)
integer(4)::a2(:)
integer(4)::r(:)
end
end
