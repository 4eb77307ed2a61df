! shoal for Fortran. Arrays and their sections are used where they lie. The dimensions of a matrix or
! a vector come first, and those of the batch follow: a(n, n, count), b(n, count), status(count).
module shoal
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_double, c_int, c_int64_t, c_ptr
  use shoal_base
  implicit none
  private
  public :: shoal_context, shoal_blocks, shoal_executor, shoal_option, shoal_create, &
            shoal_destroy, shoal_synchronize, shoal_apply, shoal_last_error, &
            shoal_fill, shoal_arange, shoal_linspace
  include "public_ops.inc"

  !> The values of `stat`.
  integer, parameter, public :: shoal_success = 0, shoal_numerical_error = 1, &
                                shoal_invalid_argument = 2, shoal_system_error = 3
  !> The values in `status`.
  integer, parameter, public :: shoal_ok = 0, shoal_singular = 1, shoal_not_positive_definite = 2, &
                                shoal_non_finite = 3, shoal_not_converged = 4, shoal_invalid_pivots = 5

  !> Where ops run, and the scratch memory that they reuse. Use it from one thread at a time.
  type, extends(shoal_executor) :: shoal_context
  end type

  !> Stands for the context in ops on square matrices of mixed sizes. These lie end to end in an
  !> array of rank 1, each by columns, and so do their vectors.
  type, extends(shoal_executor) :: shoal_blocks
  end type

  !> As Rule::Kind in C++.
  integer(c_int), parameter :: fill_rule = 0, arange_rule = 1, linspace_rule = 2

  interface shoal_create
    module procedure create_context, create_blocks
  end interface

  interface
    integer(c_int) function c_create(handle, gpu, stream, threads, algorithm) &
      bind(c, name="shoal_fortran_context_create")
      import
      type(c_ptr), intent(inout) :: handle
      integer(c_int), intent(in), optional :: gpu, threads
      type(c_ptr), intent(in), optional :: stream
      character(kind=c_char), intent(in) :: algorithm(*)
    end function

    integer(c_int) function c_create_blocks(handle, ctx, sizes, count) &
      bind(c, name="shoal_fortran_blocks_create")
      import
      type(c_ptr), intent(inout) :: handle
      type(c_ptr), value :: ctx
      integer(c_int64_t), intent(in) :: sizes(*)
      integer(c_int64_t), value :: count
    end function

    integer(c_int) function c_synchronize(handle) bind(c, name="shoal_fortran_synchronize")
      import
      type(c_ptr), value :: handle
    end function

    integer(c_int) function c_apply(handle, op, a1, a2, a3, a4, a5, a6, a7, a8, status, options, &
                                    split) bind(c, name="shoal_fortran_apply")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: op(*)
      type(*), dimension(..), optional, target :: a1, a2, a3, a4, a5, a6, a7, a8, status
      type(shoal_option), intent(in), optional :: options(:)
      integer(c_int), intent(in), optional :: split(:)
    end function

    integer(c_int) function c_generate(handle, kind, out, first, second, dim, endpoint) &
      bind(c, name="shoal_fortran_generate")
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: kind
      type(*), dimension(..), target :: out
      real(c_double), value :: first, second
      integer(c_int), intent(in), optional :: dim
      logical(c_bool), value :: endpoint
    end function
  end interface

contains

  !> For the CPU, unless `gpu` gives an ordinal. `stream` is a cudaStream_t, and `algorithm` is
  !> "automatic", "vendor" or "native". A context that `ctx` already holds is destroyed.
  subroutine create_context(ctx, gpu, stream, threads, algorithm, stat)
    type(shoal_context), intent(inout) :: ctx
    integer(c_int), intent(in), optional :: gpu, threads
    type(c_ptr), intent(in), optional :: stream
    character(*), intent(in), optional :: algorithm
    integer, intent(out), optional :: stat
    character(kind=c_char) :: chosen(32)
    chosen = c_text("automatic")
    if (present(algorithm)) chosen = c_text(algorithm)
    call shoal_destroy(ctx)
    call finish(c_create(ctx%handle, gpu, stream, threads, chosen), stat)
  end subroutine

  !> Keeps the context alive.
  subroutine create_blocks(blocks, ctx, sizes, stat)
    type(shoal_blocks), intent(inout) :: blocks
    type(shoal_context), intent(in) :: ctx
    integer, intent(in) :: sizes(:)
    integer, intent(out), optional :: stat
    call shoal_destroy(blocks)
    call finish(c_create_blocks(blocks%handle, ctx%handle, int(sizes, c_int64_t), &
                                size(sizes, kind=c_int64_t)), stat)
  end subroutine

  !> Waits for all work queued through the context. CPU calls are complete when they return.
  subroutine shoal_synchronize(ctx, stat)
    type(shoal_context), intent(in) :: ctx
    integer, intent(out), optional :: stat
    call finish(c_synchronize(ctx%handle), stat)
  end subroutine

  !> Runs any op on its inputs, followed by its outputs. On a communicator, `split` gives for each
  !> array the dimension along which the ranks' parts join: the last by default, and 0 for copies.
  subroutine shoal_apply(ctx, op, a1, a2, a3, a4, a5, a6, a7, a8, status, options, split, stat)
    class(shoal_executor), intent(in) :: ctx
    character(*), intent(in) :: op
    type(*), dimension(..), optional, target :: a1, a2, a3, a4, a5, a6, a7, a8, status
    type(shoal_option), intent(in), optional :: options(:)
    integer(c_int), intent(in), optional :: split(:)
    integer, intent(out), optional :: stat
    call finish(c_apply(ctx%handle, c_text(op), a1, a2, a3, a4, a5, a6, a7, a8, status, options, &
                        split), stat)
  end subroutine

  !> These three write any type that holds the values, and count in array element order. On a
  !> communicator they count over the whole array, whose parts join along `dim`, the last by default.
  subroutine shoal_fill(ctx, out, value, dim, stat)
    class(shoal_executor), intent(in) :: ctx
    type(*), dimension(..), intent(inout), target :: out
    real(c_double), intent(in) :: value
    integer(c_int), intent(in), optional :: dim
    integer, intent(out), optional :: stat
    call finish(c_generate(ctx%handle, fill_rule, out, value, 0d0, dim, .true._c_bool), stat)
  end subroutine

  subroutine shoal_arange(ctx, out, start, step, dim, stat)
    class(shoal_executor), intent(in) :: ctx
    type(*), dimension(..), intent(inout), target :: out
    real(c_double), intent(in) :: start, step
    integer(c_int), intent(in), optional :: dim
    integer, intent(out), optional :: stat
    call finish(c_generate(ctx%handle, arange_rule, out, start, step, dim, .true._c_bool), stat)
  end subroutine

  subroutine shoal_linspace(ctx, out, start, stop, endpoint, dim, stat)
    class(shoal_executor), intent(in) :: ctx
    type(*), dimension(..), intent(inout), target :: out
    real(c_double), intent(in) :: start, stop
    logical, intent(in), optional :: endpoint
    integer(c_int), intent(in), optional :: dim
    integer, intent(out), optional :: stat
    logical(c_bool) :: reaches_stop
    reaches_stop = .true.
    if (present(endpoint)) reaches_stop = logical(endpoint, c_bool)
    call finish(c_generate(ctx%handle, linspace_rule, out, start, stop, dim, reaches_stop), stat)
  end subroutine

  include "named_ops.inc"

end module
