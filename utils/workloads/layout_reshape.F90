! FLAGS:
! RESHAPE and TRANSPOSE between two products. By hand, one buffer is read in two shapes.
subroutine apply(n, a, b, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: a(n, n), b(n, n), x(n, n, n)
  real(8), intent(out) :: y(n, n, n)
#ifdef BY_HAND
  real(8) :: t(n, n, n)
  call left(n, n * n, a, x, t)
  call right(n * n, n, t, b, y)
contains
  subroutine left(m, k, p, q, r)
    integer, intent(in) :: m, k
    real(8), intent(in) :: p(m, m), q(m, k)
    real(8), intent(out) :: r(m, k)
    r = matmul(p, q)
  end subroutine
  subroutine right(m, k, p, q, r)
    integer, intent(in) :: m, k
    real(8), intent(in) :: p(m, k), q(k, k)
    real(8), intent(out) :: r(m, k)
    r = matmul(p, transpose(q))
  end subroutine
#else
  real(8), allocatable :: t(:, :)
  t = matmul(a, reshape(x, [n, n * n]))
  t = matmul(b, transpose(reshape(t, [n * n, n])))
  y = reshape(transpose(t), [n, n, n])
#endif
end subroutine

program reshaped
  implicit none
  integer, parameter :: repeats = 5
  integer, volatile :: n = 16
  real(8), allocatable :: a(:, :), b(:, :), x(:, :, :), y(:, :, :)
  integer(8) :: clock(3)
  integer :: i
  allocate(a(n, n), b(n, n), x(n, n, n), y(n, n, n))
  call fill(a, size(a), 1)
  call fill(b, size(b), 2)
  call fill(x, size(x), 3)
  clock = 0
  do while (next_batch(clock))
    do i = 1, repeats
      !dir$ noinline
      call apply(size(a, 1), a, b, x, y)
    end do
  end do
  call report(y, size(y), clock, repeats)
contains
#include "harness.inc"
end program
