! FLAGS:
! A 3x3 MATMUL for each particle, with sizes known only at run time.
module track_m
contains
  subroutine track(r, v, w)
    real(8), intent(in) :: r(:, :, :), v(:, :)
    real(8), intent(out) :: w(:, :)
    integer :: p, i, k
    do p = 1, size(v, 2)
#ifdef BY_HAND
      do i = 1, 3
        w(i, p) = r(i, 1, p) * v(1, p) + r(i, 2, p) * v(2, p) + r(i, 3, p) * v(3, p)
      end do
#else
      w(:, p) = matmul(r(:, :, p), v(:, p))
#endif
    end do
  end subroutine
end module
program main
  use track_m
  integer, volatile :: n = 500, d = 3
  real(8), allocatable :: r(:, :, :), v(:, :), w(:, :)
  integer(8) :: clock(3)
  allocate(r(d, d, n), v(d, n), w(d, n))
  call fill(r, 9 * n, 1); call fill(v, 3 * n, 2)
  clock = 0
  do while (next_batch(clock))
    do i = 1, 10
      !dir$ noinline
      call track(r, v, w)
    end do
  end do
  call report(w, 3 * n, clock, 10)
contains
#include "harness.inc"
end program
