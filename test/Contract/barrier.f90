! After the barrier no thread reads a, so one of them may overwrite it.
!
! REQUIRES: flang, llvm-22
! RUN: %flang -O2 -fopenmp -Rpass-missed=chainfold-matmul %s -o %t 2>&1 \
! RUN:   | FileCheck %s --check-prefix=REMARK
! RUN: %t | FileCheck %s
! REMARK: __kmpc_{{.*}} no work moves across it
! CHECK: 80 80

subroutine step(a, b, x, y, clears)
  integer :: a(40, 2), b(2, 40), x(40), y(40), t(40, 40)
  logical :: clears
  t = matmul(a, b)
  !$omp barrier
  if (.not. clears) call sleep(1)
  y = matmul(t, x)
  if (clears) a = 0
end subroutine

program main
  use omp_lib
  integer :: a(40, 2) = 1, b(2, 40) = 1, x(40) = 1, y(40, 0:1)
  !$omp parallel num_threads(2)
  call step(a, b, x, y(:, omp_get_thread_num()), omp_get_thread_num() == 0)
  !$omp end parallel
  print *, y(1, :)
end program
