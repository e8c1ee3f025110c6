! FLAGS: -lopenblas
! One matrix applied to each element's column. flang allocates a temporary in every iteration.
subroutine apply(n, elements, k, p, u)
  implicit none
  integer, intent(in) :: n, elements
  real(8), intent(in) :: k(n, n), p(n, elements)
  real(8), intent(inout) :: u(n, elements)
  integer :: e
#ifdef BY_HAND
  call dgemm('N', 'N', n, elements, n, 1d0, k, n, p, n, 1d0, u, n)
#else
  do e = 1, elements
    u(:, e) = u(:, e) + matmul(k, p(:, e))
  end do
#endif
end subroutine

program solver
  implicit none
  integer, volatile :: n = 24, elements = 400
  real(8), allocatable :: k(:), p(:), u(:)
  integer(8) :: clock(3)
  allocate(k(n * n), p(n * elements), u(n * elements))
  call fill(k, size(k), 1)
  call fill(p, size(p), 2)
  u = 0
  clock = 0
  do while (next_batch(clock))
    !dir$ noinline
    call apply(n + 0, elements + 0, k, p, u)
  end do
  call report(u, size(u), clock, 1)
contains
#include "harness.inc"
end program
