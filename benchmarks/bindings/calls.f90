! Inverts the same batch `calls` times, on one thread.
subroutine invert_in_fortran(n, count, a, x, status, calls) bind(c)
  use, intrinsic :: iso_c_binding
  use shoal
  implicit none
  integer(c_int), value :: n, count, calls
  real(c_double), intent(in) :: a(n, n, count)
  real(c_double), intent(out) :: x(n, n, count)
  integer(c_int32_t), intent(out) :: status(count)
  type(shoal_context), save :: ctx
  integer :: i

  if (.not. c_associated(ctx%handle)) call shoal_create(ctx, threads=1)
  do i = 1, calls
    call shoal_inverse(ctx, a, x, status)
  end do
end subroutine
