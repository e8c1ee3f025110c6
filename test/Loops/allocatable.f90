! A chain goes on through an assignment to an allocatable, which keeps its
! bounds and its address exactly when Fortran says so.
!
! REQUIRES: flang
! RUN: %flang -O3 -ffast-math -Rpass=chainfold-matmul %s -o %t 2>&1 | FileCheck %s
! RUN: %t | FileCheck %s --check-prefix=OUT

program main
  implicit none
  integer, volatile :: n = 20
  real(8) :: u(20, 2) = 1, v(2, 20) = 2, x(20) = 3, y(20)
  call fresh(u(:n, :), v(:, :n), x(:n), y(:n))
  call shaped(u(:n, :), v(:, :n), x(:n), y(:n), n)
  call shaped(u(:n, :), v(:, :n), x(:n), y(:n), n - 1)
  call pointed_at(u(:n, :), v(:, :n), x(:n), y(:n))
  call repeated(u(:n, :), v(:, :n), x(:n), y(:n), n)
  ! OUT: fresh 240 1
  ! OUT-NEXT: shaped 240 0
  ! OUT-NEXT: shaped 240 1
  ! OUT-NEXT: pointed 240 4
  ! OUT-NEXT: repeated 240 0
  ! OUT-NEXT: repeated 228 1
  ! OUT-NEXT: repeated 216 1
contains
  subroutine fresh(u, v, x, y)
    real(8) :: u(:, :), v(:, :), x(:), y(:)
    real(8), allocatable :: t(:, :)
    t = matmul(u, v)
    ! CHECK-DAG: f90:[[@LINE+1]]:{{.*}} computed (A*B)*C as A*(B*C)
    y = matmul(transpose(t), x)
    print '(a, *(1x, i0))', 'fresh', int(y(5)), lbound(t, 1)
  end subroutine

  subroutine shaped(u, v, x, y, n)
    real(8) :: u(:, :), v(:, :), x(:), y(:)
    real(8), allocatable :: t(:, :)
    integer :: n
    allocate(t(0:n - 1, n))
    t = matmul(u, v)
    ! CHECK-DAG: f90:[[@LINE+1]]:{{.*}} computed (A*B)*C as A*(B*C)
    y = matmul(t, x)
    print '(a, *(1x, i0))', 'shaped', int(y(5)), lbound(t, 1)
  end subroutine

  subroutine pointed_at(u, v, x, y)
    real(8) :: u(:, :), v(:, :), x(:), y(:)
    real(8), allocatable, target :: t(:, :)
    real(8), pointer :: p(:, :)
    allocate(t(size(u, 1), size(v, 2)))
    p => t
    t = matmul(u, v)
    y = matmul(t, x)
    print '(a, *(1x, i0))', 'pointed', int(y(5)), int(p(7, 7))
  end subroutine

  subroutine repeated(u, v, x, y, n)
    real(8) :: u(:, :), v(:, :), x(:), y(:)
    real(8), allocatable :: t(:, :)
    integer :: n, m
    allocate(t(0:n - 1, n))
    do m = n, size(x) - 2, -1
      t = matmul(u, v(:, :m))
      ! CHECK-DAG: f90:[[@LINE+1]]:{{.*}} computed (A*B)*C as A*(B*C)
      y = matmul(t, x(:m))
      print '(a, *(1x, i0))', 'repeated', int(y(5)), lbound(t, 1)
    end do
  end subroutine
end program
