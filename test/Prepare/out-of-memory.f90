! Where the plugin allocates in place of flang's library, it fails as that does.
!
! REQUIRES: flang
! UNSUPPORTED: sanitized
! RUN: flang -O2 %s -o %t.stock && %flang -O2 %s -o %t
! RUN: %flang -O2 -S -emit-llvm %s -o - | FileCheck %s --check-prefix=IR
! IR-NOT: call {{.*}} @_FortranA{{Assign|Spread}}(
! RUN: ulimit -v 1000000 -c 0
! DEFINE: %{compare} = > %t.out 2>&1 && not --crash %t.stock $what 2>&1 | diff - %t.out && FileCheck %s < %t.out
! RUN: what=assign && not --crash %t $what %{compare} --check-prefix=ASSIGN
! RUN: what=spread && not --crash %t $what %{compare} --check-prefix=SPREAD
! RUN: what=reshape && not --crash %t $what %{compare} --check-prefix=RESHAPE

call run()
end

subroutine run()
  implicit none
  real(8), allocatable :: u(:), v(:)
  character(8) :: what
  integer :: n
  call get_command_argument(1, what)
  n = 80000000 * command_argument_count()
  allocate(u(n))
  u(n) = 1
  if (what == 'assign') then
    ! ASSIGN: f90:[[@LINE+1]]): Memory allocation failed
    v = u
    print *, v(n)
  else if (what == 'spread') then
    ! SPREAD: f90:[[@LINE+1]]): SPREAD: Could not allocate memory for result
    print *, spread(u, 1, 2)
  else
    ! RESHAPE: f90:[[@LINE+1]]): RESHAPE: not enough elements, need 160000000
    print *, reshape(u, [n, 2], order=[2, 1])
  end if
end
