! An assignment sets the length of deferred characters, also to zero.
!
! REQUIRES: flang
! RUN: %flang -O2 %s -o %t && %t | FileCheck %s
! CHECK: 3 abcabcdefdef
! CHECK: 0 3

subroutine lengths
  character(:), allocatable :: t(:), u(:, :)
  character(0) :: empty(3)
  t = ['abc', 'def']
  u = spread(t, 1, 2)
  print *, len(u), u
  t = empty
  print *, len(t), size(t)
end subroutine

call lengths
end
