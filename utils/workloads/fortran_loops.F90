! FLAGS:
! A product subroutine with DO loops and automatic temporaries: R = A * B * X.
subroutine multiply(m, k, n, a, b, c)
  implicit none
  integer, intent(in) :: m, k, n
  real(8), intent(in) :: a(m, k), b(k, n)
  real(8), intent(out) :: c(m, n)
  integer :: i, j, l
  c = 0
  do j = 1, n
    do l = 1, k
      do i = 1, m
        c(i, j) = c(i, j) + a(i, l) * b(l, j)
      end do
    end do
  end do
end subroutine

subroutine apply(n, rank, count, a, b, x, r)
  implicit none
  integer, intent(in) :: n, rank, count
  real(8), intent(in) :: a(n, rank), b(rank, n), x(n, count)
  real(8), intent(out) :: r(n, count)
#ifdef BY_HAND
  real(8) :: bx(rank, count)
  call multiply(rank, n, count, b, x, bx)
  call multiply(n, rank, count, a, bx, r)
#else
  real(8) :: ab(n, n)
  call multiply(n, rank, n, a, b, ab)
  call multiply(n, n, count, ab, x, r)
#endif
end subroutine

program loops
  implicit none
  integer, parameter :: repeats = 10
  integer, volatile :: n = 100, rank = 10, count = 6
  real(8), allocatable :: a(:, :), b(:, :), x(:, :), r(:, :)
  integer(8) :: clock(3)
  integer :: i
  allocate(a(n, rank), b(rank, n), x(n, count), r(n, count))
  call fill(a, size(a), 1)
  call fill(b, size(b), 2)
  call fill(x, size(x), 3)
  clock = 0
  do while (next_batch(clock))
    do i = 1, repeats
      !dir$ noinline
      call apply(size(a, 1), size(a, 2), size(x, 2), a, b, x, r)
    end do
  end do
  call report(r, size(r), clock, repeats)
  deallocate(a, b, x, r)
contains
#include "harness.inc"
end program
