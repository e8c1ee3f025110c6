! FLAGS: -lopenblas
! A rank-3 array is reshaped, multiplied and reshaped back.
module contract_m
contains
  subroutine contract(a, b, c)
    real(8), intent(in), contiguous :: a(:, :), b(:, :, :)
    real(8), intent(out), contiguous :: c(:, :, :)
#ifdef BY_HAND
    call dgemm('N', 'N', size(a, 1), size(b, 2) * size(b, 3), size(a, 2), 1d0, a, size(a, 1), b, size(b, 1), 0d0, c, size(a, 1))
#else
    c = reshape(matmul(a, reshape(b, [size(b, 1), size(b, 2) * size(b, 3)])), shape(c))
#endif
  end subroutine
end module
program main
  use contract_m
  integer, volatile :: n = 24
  real(8), allocatable :: a(:, :), b(:, :, :), c(:, :, :)
  integer(8) :: clock(3)
  allocate(a(n, n), b(n, n, n), c(n, n, n))
  call fill(a, n * n, 1); call fill(b, n**3, 2)
  clock = 0
  do while (next_batch(clock))
    !dir$ noinline
    call contract(a, b, c)
  end do
  call report(c, n**3, clock, 1)
contains
#include "harness.inc"
end program
