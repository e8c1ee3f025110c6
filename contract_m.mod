!mod$ v1 sum:642ef74fd49ea58e
module contract_m
contains
subroutine contract(a,b,c)
real(8),contiguous,intent(in)::a(:,:)
real(8),contiguous,intent(in)::b(:,:,:)
real(8),contiguous,intent(out)::c(:,:,:)
end
end
