! As written, U*V overflows. So a finite result shows that a new order has run.
!
! REQUIRES: flang
! RUN: %flang -O2 -mllvm -chainfold-reorder %s -o %t && %t strided | FileCheck %s --check-prefixes=CHECK,STRIDED
! RUN: %flang -O3 -g -mllvm -chainfold-reorder %s -o %t && %t | FileCheck %s
! CHECK-COUNT-6: {{^}}finite 5040{{$}}
! STRIDED: {{^}}finite 5040{{$}}

module m
  implicit none
contains
  subroutine nested(u, v, x, y)
    real(8) :: u(:, :), v(:, :), x(:), y(:)
    y = matmul(matmul(u, v), x)
  end subroutine
  subroutine automatic(u, v, x, y)
    real(8) :: u(:, :), v(:, :), x(:), y(:), t(size(v, 2), size(u, 1))
    t = matmul(transpose(v), transpose(u))
    y = matmul(transpose(t), x)
  end subroutine
  subroutine assigned(u, v, x, y)
    real(8) :: u(:, :), v(:, :), x(:), y(:)
    real(8), allocatable :: t(:, :), z(:)
    t = matmul(u, v)
    z = matmul(t, x)
    y = z
  end subroutine
  function times(a, b) result(c)
    real(8) :: a(:, :), b(:, :)
    real(8), allocatable :: c(:, :)
    c = matmul(a, b)
  end function
  subroutine returned(u, v, x, y)
    real(8) :: u(:, :), v(:, :), x(:), y(:)
    y = matmul(times(u, v), x)
  end subroutine
  subroutine permuted(u, v, x, y)
    real(8) :: u(:, :), v(:, :), x(:), y(:)
    y = matmul(x, reshape(matmul(u, v), [size(x), size(y)], order=[2, 1]))
  end subroutine
  subroutine flattened(u, v, x, y)
    real(8), contiguous :: u(:, :), v(:, :), x(:), y(:)
    y = matmul(reshape(matmul(u, v), [size(y), size(x)]), x)
  end subroutine
end module

program p
  use m
  implicit none
  real(8), allocatable :: u(:, :), v(:, :), x(:), y(:), wide(:, :)
  integer, volatile :: n = 40
  integer :: i
  allocate(u(n, 2), v(2, n), x(n), y(n), wide(2 * n, 2))
  u = spread([(i * 2d0**600, i = 1, n)], 2, 2)
  v = 2d0**600
  x = 9 * 2d0**(-900)
  wide(::2, :) = u
  call nested(u, v, x, y); call show()
  call automatic(u, v, x, y); call show()
  call assigned(u, v, x, y); call show()
  call returned(u, v, x, y); call show()
  call permuted(u, v, x, y); call show()
  call flattened(u, v, x, y); call show()
  if (command_argument_count() > 0) then
    call nested(wide(::2, :), v, x, y); call show()
  end if
contains
  subroutine show()
    if (all(y < huge(y))) print '(a, i0)', 'finite ', nint(y(7) * 2d0**(-300))
    y = 0
  end subroutine
end
