!mod$ v1 sum:247919a24a2311c0
module track_m
contains
subroutine track(r,v,w)
real(8),intent(in)::r(:,:,:)
real(8),intent(in)::v(:,:)
real(8),intent(out)::w(:,:)
end
end
