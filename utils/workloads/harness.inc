! What harness.h is to C. Include this after CONTAINS.

  ! Fills with positive values, so that checksums suffer no cancellation.
  subroutine fill(a, n, seed)
    integer, intent(in) :: n, seed
    real(8), intent(out) :: a(n)
    integer(8), volatile :: state
    integer :: i
    state = seed
    do i = 1, n
      state = mod(state * 1664525_8 + 1013904223_8, 4294967296_8)
      a(i) = 0.25d0 + real(state / 256, 8) / 33554432d0
    end do
  end subroutine

  ! Ends the running batch and starts the next. The clock starts as zeros and
  ! holds: batches started, start of this batch, ticks of the best batch.
  logical function next_batch(clock)
    integer(8), intent(inout) :: clock(3)
    integer(8) :: now
    call system_clock(now)
    if (clock(1) == 0) then
      clock(3) = huge(now)
    else
      clock(3) = min(clock(3), now - clock(2))
    end if
    clock(1) = clock(1) + 1
    next_batch = clock(1) <= 100
    call system_clock(clock(2))
  end function

  subroutine report(a, n, clock, repeats)
    integer, intent(in) :: n, repeats
    real(8), intent(in) :: a(n)
    integer(8), intent(in) :: clock(3)
    integer(8) :: rate
    integer :: i
    call system_clock(count_rate=rate)
    print '(a, es18.12)', 'checksum ', sum([(a(i) * (1 + mod(i - 1, 7)), i = 1, n)])
    print '(a, f0.2)', 'ns ', 1d9 * clock(3) / rate / repeats
  end subroutine
