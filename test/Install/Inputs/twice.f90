subroutine twice(x)
  real :: x
  x = 2 * x
end subroutine
