! REQUIRES: flang
! RUN: %flang -O2 -mllvm -chainfold-reorder-calls -Rpass=chainfold-matmul %s -lblas -o %t 2>&1 \
! RUN:   | FileCheck %s
! RUN: %t | FileCheck %s --check-prefix=RESULT
! RUN: llvm-nm %t | not grep personality
! RUN: %flang -O2 -mllvm -chainfold-reorder-calls -fdefault-integer-8 -S -emit-llvm %s -o - \
! RUN:   | FileCheck %s --check-prefix=WIDE

! WIDE-LABEL: define void @automatic_(
! WIDE-NOT: store i32
! WIDE: call void @dgemv_(
! WIDE-NOT: store i32
! WIDE: call void @dgemv_(
! WIDE-NOT: store i32
! WIDE: call void @dgemv_(
! WIDE-LABEL: define void @on_heap_(

subroutine automatic(m, k, a, b, x, y)
  integer :: m, k
  real(8) :: a(m, k), b(k, m), x(m), y(m), t(m, m)
  call dgemm('N', 'N', m, m, k, 1d0, a, m, b, k, 0d0, t, m)
  ! CHECK: [[@LINE+1]]:{{.*}} computed (A*B)*C as A*(B*C)
  call dgemv('N', m, m, 2d0, t, m, x, 1, 0d0, y, 1)
end subroutine

subroutine on_heap(m, k, a, b, c, d)
  integer :: m, k
  complex(8) :: a(m, k), b(m, k), c(m, k), d(m, k)
  complex(8), allocatable :: t(:, :)
  allocate(t(m, m))
  t = 0
  call zgemm('No transpose', 'Conjugate', m, m, k, (0d0, 1d0), a, m, b, m, (1d0, 0d0), t, m)
  ! CHECK: [[@LINE+1]]:{{.*}} computed {{.*}}: 2*n^2*m + n^2 multiplications become 2*n*m^2 + n*m
  call zgemm('C', 'N', m, k, m, (1d0, 0d0), t, m, c, m, (0d0, 0d0), d, m)
end subroutine

program main
  integer :: m = 90, k = 20
  real(8) :: a(90, 20), b(20, 90), y(90)
  complex(8) :: z(90, 20), w(90, 20), d(90, 20)
  a = reshape([(mod(i * i, 7), i = 1, 1800)], shape(a))
  z = cmplx(a, 3 - a, 8)
  w = cmplx(1, a, 8)
  b = transpose(a)
  call automatic(m, k, a, b, a(:, 2), y)
  call on_heap(m, k, z, w, z, d)
  ! RESULT: T T
  print *, all(y == 2 * matmul(matmul(a, transpose(a)), a(:, 2))), &
           all(d == (0d0, -1d0) * matmul(matmul(w, conjg(transpose(z))), z))
end program
