! What the modules shoal and shoal_distributed share: handles, options and errors.
module shoal_base
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  implicit none
  private
  public :: shoal_executor, shoal_option, shoal_destroy, shoal_last_error, finish, c_text

  !> A context, or what stands for one. Assignment copies the handle, so destroy only one of the copies.
  type, abstract :: shoal_executor
    type(c_ptr) :: handle = c_null_ptr
  end type

  !> One option of a call, made by shoal_option(name, value).
  type, bind(c) :: shoal_option
    private
    character(kind=c_char) :: name(32) = c_null_char, choice(32) = c_null_char
    real(c_double) :: number = 0, imaginary = 0
    integer(c_int64_t) :: list(8) = 0
    integer(c_int) :: length = 0
  end type

  interface shoal_option
    module procedure choice_option, flag_option, integer_option, list_option, float_option, &
                     double_option, float_complex_option, double_complex_option
  end interface

  interface
    subroutine c_destroy(handle) bind(c, name="shoal_fortran_destroy")
      import
      type(c_ptr), value :: handle
    end subroutine

    type(c_ptr) function c_last_error() bind(c, name="shoal_last_error")
      import
    end function

    integer(c_size_t) function strlen(text) bind(c)
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  !> Does nothing to a handle that was never created, or is already destroyed.
  subroutine shoal_destroy(executor)
    class(shoal_executor), intent(inout) :: executor
    call c_destroy(executor%handle)
    executor%handle = c_null_ptr
  end subroutine

  !> The message of the calling thread's last failed call.
  function shoal_last_error() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(c_last_error(), letters, [strlen(c_last_error())])
    allocate (character(size(letters)) :: message)
    message = transfer(letters, message)
  end function

  !> As with ALLOCATE, a failure stops the program unless the caller gave `stat`.
  subroutine finish(outcome, stat)
    integer(c_int), intent(in) :: outcome
    integer, intent(out), optional :: stat
    if (present(stat)) then
      stat = outcome
    else if (outcome /= 0) then
      write (error_unit, "(a)") shoal_last_error()
      write (error_unit, "(a)") "(shoal lists shapes with the batch first, and counts from 0)"
      error stop 1
    end if
  end subroutine

  !> Null-terminated. It is cut to a length that no name of shoal's has, and so is refused.
  pure function c_text(text) result(letters)
    character(*), intent(in) :: text
    character(kind=c_char) :: letters(32)
    integer :: i
    letters = c_null_char
    do i = 1, min(len_trim(text), size(letters) - 1)
      letters(i) = text(i:i)
    end do
  end function

  pure type(shoal_option) function choice_option(name, value) result(option)
    character(*), intent(in) :: name, value
    option%name = c_text(name)
    option%choice = c_text(value)
    if (len_trim(value) == 0) option%choice(1) = " "  ! Or it would be taken for the number 0.
  end function

  pure type(shoal_option) function list_option(name, value) result(option)
    character(*), intent(in) :: name
    integer, intent(in) :: value(:)
    option%name = c_text(name)
    option%length = merge(size(value), -1, size(value) > 0)  ! Likewise.
    if (size(value) <= size(option%list)) option%list(:size(value)) = value
  end function

  pure type(shoal_option) function double_complex_option(name, value) result(option)
    character(*), intent(in) :: name
    complex(c_double), intent(in) :: value
    option%name = c_text(name)
    option%number = real(value)
    option%imaginary = aimag(value)
  end function

  pure type(shoal_option) function float_complex_option(name, value) result(option)
    character(*), intent(in) :: name
    complex(c_float), intent(in) :: value
    option = double_complex_option(name, cmplx(value, kind=c_double))
  end function

  pure type(shoal_option) function double_option(name, value) result(option)
    character(*), intent(in) :: name
    real(c_double), intent(in) :: value
    option = double_complex_option(name, cmplx(value, kind=c_double))
  end function

  pure type(shoal_option) function float_option(name, value) result(option)
    character(*), intent(in) :: name
    real(c_float), intent(in) :: value
    option = double_option(name, real(value, c_double))
  end function

  pure type(shoal_option) function integer_option(name, value) result(option)
    character(*), intent(in) :: name
    integer, intent(in) :: value
    option = double_option(name, real(value, c_double))
  end function

  pure type(shoal_option) function flag_option(name, value) result(option)
    character(*), intent(in) :: name
    logical, intent(in) :: value
    option = integer_option(name, merge(1, 0, value))
  end function

end module
