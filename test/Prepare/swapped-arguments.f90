! Dummy arguments are apart within one call only. Inlined twice, step must still
! see that its second x is its first y.
!
! REQUIRES: flang
! RUN: %flang -O2 %s -o %t && %t | FileCheck %s
! RUN: %flang -O3 -ffast-math %s -o %t && %t | FileCheck %s
! RUN: %flang -O2 -S -emit-llvm %s -o - | FileCheck %s --check-prefix=IR
! CHECK: twice 3
! CHECK: looped 5
! IR-LABEL: define void @_QMmPtwice(
! IR-NOT: call {{.*}} @_QMmPstep(
! IR: ret void

module m
  implicit none
  integer, parameter :: n = 20
contains
  subroutine step(a, x, y)
    real(8), intent(in) :: a(n, n), x(n, n)
    real(8), intent(out) :: y(n, n)
    real(8) :: s
    s = x(1, 1)
    y = matmul(a, x)
    y = y / maxval(y) + s
  end subroutine
  subroutine twice(a, x, y)
    real(8) :: a(n, n), x(n, n), y(n, n)
    y = 0
    call step(a, x, y)
    call step(a, y, x)
  end subroutine
  subroutine looped(a, x, count)
    integer :: count, i
    real(8) :: a(n, n), x(n, n, 0:1)
    do i = 0, count - 1
      call step(a, x(:, :, iand(i, 1)), x(:, :, 1 - iand(i, 1)))
    end do
  end subroutine
end module

program p
  use m
  real(8) :: a(n, n) = 1, x(n, n) = 1, y(n, n), both(n, n, 0:1) = 1
  call twice(a, x, y)
  print '(a, i0)', 'twice ', nint(x(1, 1))
  call looped(a, both, 4 + command_argument_count())
  print '(a, i0)', 'looped ', nint(both(1, 1, 0))
end
