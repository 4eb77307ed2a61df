! Calls an op as a Fortran program would, on one thread.
integer(c_int) function apply_in_fortran(letters, length, a1, a2, a3, a4, a5, a6, options, &
                                         option_count) result(stat) bind(c)
  use, intrinsic :: iso_c_binding
  use shoal
  implicit none
  integer(c_int), value :: length, option_count
  character(kind=c_char), intent(in) :: letters(length)
  type(*), dimension(..), optional, target :: a1, a2, a3, a4, a5, a6
  type(shoal_option), intent(in) :: options(option_count)
  type(shoal_context), save :: ctx
  character(length) :: op
  integer :: i

  if (.not. c_associated(ctx%handle)) call shoal_create(ctx, threads=1)
  do i = 1, length
    op(i:i) = letters(i)
  end do
  call shoal_apply(ctx, op, a1, a2, a3, a4, a5, a6, options=options, stat=stat)
end function
