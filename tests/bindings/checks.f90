module checks
  use, intrinsic :: iso_fortran_env, only: real64
  use shoal
  implicit none

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (holds) return
    print "(a)", "failed: "//what//"; the last error is: "//shoal_last_error()
    error stop 1
  end subroutine

  subroutine check_refused(stat, cause)
    integer, intent(in) :: stat
    character(*), intent(in) :: cause
    call check(stat == shoal_invalid_argument .and. index(shoal_last_error(), cause) > 0, cause)
  end subroutine

  elemental logical function near(a, b)
    real(real64), intent(in) :: a, b
    near = abs(a - b) <= 1d-13 * max(1d0, abs(b))
  end function

  !> Unsymmetric, and well conditioned if square.
  pure function matrices(rows, columns, count) result(a)
    integer, intent(in) :: rows, columns, count
    real(real64) :: a(rows, columns, count)
    integer :: i, j, m
    do concurrent (i=1:rows, j=1:columns, m=1:count)
      a(i, j, m) = sin(real(i + 3 * j * j + 7 * m, real64)) + merge(rows + 1, 0, i == j)
    end do
  end function

end module
