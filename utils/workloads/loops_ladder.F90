! FLAGS: -lopenblas
! Six loops that are one product, once pairs of indices are read as one.
subroutine ladder(v, o, w, t, r)
  implicit none
  integer, intent(in) :: v, o
  real(8), intent(in) :: w(v, v, v, v), t(o, o, v, v)
  real(8), intent(inout) :: r(o, o, v, v)
  integer :: i, j, a, b, e, f
#ifdef BY_HAND
  call dgemm('N', 'T', o * o, v * v, v * v, 0.5d0, t, o * o, w, v * v, 1d0, r, o * o)
#else
  do i = 1, o; do j = 1, o; do a = 1, v; do b = 1, v
    do e = 1, v; do f = 1, v
      r(i, j, a, b) = r(i, j, a, b) + 0.5d0 * w(a, b, e, f) * t(i, j, e, f)
    end do; end do
  end do; end do; end do; end do
#endif
end subroutine

program coupled
  implicit none
  integer, volatile :: v = 14, o = 5
  real(8), allocatable :: w(:), t(:), r(:)
  integer(8) :: clock(3)
  allocate(w(v**4), t(o * o * v * v), r(o * o * v * v))
  call fill(w, size(w), 1)
  call fill(t, size(t), 2)
  r = 0
  clock = 0
  do while (next_batch(clock))
    !dir$ noinline
    call ladder(v + 0, o + 0, w, t, r)
  end do
  call report(r, size(r), clock, 1)
contains
#include "harness.inc"
end program
