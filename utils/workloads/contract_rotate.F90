! FLAGS:
! Rotates a stiffness tensor for each grain: eight loops as on paper, or one index at a time.
subroutine rotate(grains, r, c, rotated)
  implicit none
  integer, intent(in) :: grains
  real(8), intent(in) :: r(3, 3, grains), c(3, 3, 3, 3)
  real(8), intent(out) :: rotated(3, 3, 3, 3, grains)
  integer :: g, i, j, k, l, m, n, p, q
#ifdef BY_HAND
  real(8) :: rr(9, 9), c9(9, 9), half(9, 9), whole(9, 9)
  c9 = reshape(c, [9, 9])
  do g = 1, grains
    do n = 1, 3; do m = 1, 3; do j = 1, 3; do i = 1, 3
      rr(i + 3 * j - 3, m + 3 * n - 3) = r(i, m, g) * r(j, n, g)
    end do; end do; end do; end do
    half = matmul(rr, c9)
    whole = matmul(half, transpose(rr))
    rotated(:, :, :, :, g) = reshape(whole, [3, 3, 3, 3])
  end do
#else
  rotated = 0
  do g = 1, grains
    do l = 1, 3; do k = 1, 3; do j = 1, 3; do i = 1, 3
      do q = 1, 3; do p = 1, 3; do n = 1, 3; do m = 1, 3
        rotated(i, j, k, l, g) = rotated(i, j, k, l, g) &
          + r(i, m, g) * r(j, n, g) * r(k, p, g) * r(l, q, g) * c(m, n, p, q)
      end do; end do; end do; end do
    end do; end do; end do; end do
  end do
#endif
end subroutine

program grains_rotated
  implicit none
  integer, parameter :: grains = 40, repeats = 2
  real(8) :: r(3, 3, grains), c(3, 3, 3, 3), rotated(3, 3, 3, 3, grains)
  integer(8) :: clock(3)
  integer :: i
  call fill(r, size(r), 1)
  call fill(c, size(c), 2)
  clock = 0
  do while (next_batch(clock))
    do i = 1, repeats
      !dir$ noinline
      call rotate(grains, r, c, rotated)
    end do
  end do
  call report(rotated, size(rotated), clock, repeats)
contains
#include "harness.inc"
end program
