! RESHAPE with ORDER=, SPREAD and assignments give what flang's library gives,
! for dense and strided sources, every kind of element and empty arrays.
!
! REQUIRES: flang
! RUN: flang -O1 -DELEMENT=integer %s -o %t.stock && %t.stock > %t.expected
! DEFINE: %{check} = %s -o %t && %t | diff - %t.expected
! RUN: %flang -O2 '-DELEMENT=real(8)' %{check}
! RUN: %flang -O3 -g -march=native '-DELEMENT=complex(4)' %{check}
! RUN: %flang -O2 '-DELEMENT=integer(2)' %{check}
! RUN: %flang -O2 '-DELEMENT=real(8)' -S -emit-llvm %s -o - | FileCheck %s

module m
  implicit none
contains
  ! CHECK-LABEL: define void @_QMmPpermuted(
  ! CHECK-NOT: call {{.*}} @_FortranA{{Assign|Spread}}(
  ! CHECK-LABEL: define void @_QMmPbroadcast(
  ! CHECK-NOT: call {{.*}} @_FortranA{{Assign|Spread}}(
  ! CHECK: ret void
  subroutine permuted(a, b, n, k)
    integer :: n, k
    ELEMENT :: a(:, :, :), b(n, k, 2)
    ELEMENT, allocatable :: t(:, :)
    b = reshape(a, [n, k, 2], order=[3, 1, 2])
    t = reshape(b, [k, n], order=[2, 1])
    t = transpose(t)
    b(:, :, 2) = b(:, :, 2) + t
  end subroutine
  subroutine broadcast(a, b, n)
    integer :: n
    ELEMENT :: a(:, :), b(:, :, :)
    ELEMENT, allocatable :: t(:, :)
    t = a(size(a, 1):1:-1, :)
    b(:, 1, :) = b(:, 1, :) + 3 * t
    t = a
    b(:, n, :) = b(:, n, :) - t
    b = b + spread(a, 2, n) + 2 * spread(spread(a(:, 1), 2, n), 3, size(a, 2))
  end subroutine
  ! CHECK-LABEL: define void @_QMmPsections(
  ! CHECK-NOT: call {{.*}} @_FortranASpread(
  ! CHECK: ret void
  subroutine sections(a, b, n, k)
    integer :: n, k
    ELEMENT :: a(n + 1, k), b(n, k, 2)
    ELEMENT, allocatable :: t(:, :)
    ! The first keeps the extents of its source, and the second does not.
    t = reshape(a(2:, k:1:-1), [k, n], order=[2, 1])
    t = reshape(t(k:1:-1, :), [n, k], order=[1, 2])
    b = b + spread(t, 3, 2)
  end subroutine
end module

program p
  use m
  implicit none
  ELEMENT :: a(40, 40, 4)
  ELEMENT, allocatable :: b(:, :, :)
  integer :: i, n, k
  a = reshape([(mod(i * 7, 101), i = 1, size(a))], shape(a))
  do n = 0, 19, 3
    do k = 1, 20, 6
      allocate(b(n, k, 2))
      call permuted(a, b, n, k)
      call show(b)
      call permuted(a(40:1:-2, :k, ::2), b, n, k)
      call show(b)
      call broadcast(a(:n, :2, 3), b, k)
      call broadcast(a(2 * n:1:-2, 5, 2:3), b, k)
      call sections(a, b, n, k)
      call show(b)
      deallocate(b)
    end do
  end do
contains
  subroutine show(x)
    ELEMENT :: x(:, :, :)
    integer :: j
    print *, sum(int(pack(x, .true.), 8) * [(j, j = 1, size(x))])
  end subroutine
end
