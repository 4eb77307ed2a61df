! Communicators and collectives. Every op of the module shoal takes a communicator for its context.
!
! All procedures are collective, and fail on all ranks alike. The ranks' parts join along `dim`, which
! is by default the last dimension. Their extents along it may differ. Ranks count from 0.
module shoal_distributed
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_int, c_ptr
  use mpi_f08, only: MPI_Comm
  use shoal, only: shoal_context
  use shoal_base
  implicit none
  private
  public :: shoal_communicator, shoal_create, shoal_local_gpu, shoal_scatter, shoal_gather, &
            shoal_all_gather, shoal_broadcast, shoal_reshard, shoal_all_reduce

  type, extends(shoal_executor) :: shoal_communicator
  end type

  interface shoal_create
    module procedure create_from_handle, create_from_f08
  end interface

  interface shoal_local_gpu
    module procedure local_gpu_of_handle, local_gpu_of_f08
  end interface

  interface
    integer(c_int) function c_communicator_create(handle, ctx, ranks, timeout) &
      bind(c, name="shoal_fortran_communicator_create")
      import
      type(c_ptr), intent(inout) :: handle
      type(c_ptr), value :: ctx
      integer(c_int), value :: ranks
      real(c_double), intent(in), optional :: timeout
    end function

    integer(c_int) function c_local_gpu(ranks, gpu) &
      bind(c, name="shoal_fortran_local_gpu")
      import
      integer(c_int), value :: ranks
      integer(c_int), intent(out) :: gpu
    end function

    integer(c_int) function c_scatter(handle, whole, part, root, dim) &
      bind(c, name="shoal_fortran_scatter")
      import
      type(c_ptr), value :: handle
      type(*), dimension(..), optional, target :: whole, part
      integer(c_int), value :: root
      integer(c_int), intent(in), optional :: dim
    end function

    integer(c_int) function c_gather(handle, part, whole, root, dim) &
      bind(c, name="shoal_fortran_gather")
      import
      type(c_ptr), value :: handle
      type(*), dimension(..), optional, target :: part, whole
      integer(c_int), value :: root
      integer(c_int), intent(in), optional :: dim
    end function

    integer(c_int) function c_all_gather(handle, part, whole, dim) &
      bind(c, name="shoal_fortran_all_gather")
      import
      type(c_ptr), value :: handle
      type(*), dimension(..), target :: part, whole
      integer(c_int), intent(in), optional :: dim
    end function

    integer(c_int) function c_broadcast(handle, array, root) &
      bind(c, name="shoal_fortran_broadcast")
      import
      type(c_ptr), value :: handle
      type(*), dimension(..), target :: array
      integer(c_int), value :: root
    end function

    integer(c_int) function c_reshard(handle, from, from_dim, to, to_dim) &
      bind(c, name="shoal_fortran_reshard")
      import
      type(c_ptr), value :: handle
      type(*), dimension(..), target :: from, to
      integer(c_int), intent(in) :: from_dim, to_dim
    end function

    integer(c_int) function c_all_reduce(handle, own, total, how) &
      bind(c, name="shoal_fortran_all_reduce")
      import
      type(c_ptr), value :: handle
      type(*), dimension(..), target :: own, total
      character(kind=c_char), intent(in) :: how(*)
    end function
  end interface

contains

  !> Works on a duplicate of `ranks`, and keeps the context alive. `timeout` is in seconds.
  subroutine create_from_handle(comm, ctx, ranks, timeout, stat)
    type(shoal_communicator), intent(inout) :: comm
    type(shoal_context), intent(in) :: ctx
    integer, intent(in) :: ranks
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    call shoal_destroy(comm)
    call finish(c_communicator_create(comm%handle, ctx%handle, ranks, timeout), stat)
  end subroutine

  subroutine create_from_f08(comm, ctx, ranks, timeout, stat)
    type(shoal_communicator), intent(inout) :: comm
    type(shoal_context), intent(in) :: ctx
    type(MPI_Comm), intent(in) :: ranks
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    call create_from_handle(comm, ctx, ranks%MPI_VAL, timeout, stat)
  end subroutine

  !> This rank's place among those on its node, modulo the GPUs that it can see.
  subroutine local_gpu_of_handle(ranks, gpu, stat)
    integer, intent(in) :: ranks
    integer(c_int), intent(out) :: gpu
    integer, intent(out), optional :: stat
    call finish(c_local_gpu(ranks, gpu), stat)
  end subroutine

  subroutine local_gpu_of_f08(ranks, gpu, stat)
    type(MPI_Comm), intent(in) :: ranks
    integer(c_int), intent(out) :: gpu
    integer, intent(out), optional :: stat
    call local_gpu_of_handle(ranks%MPI_VAL, gpu, stat)
  end subroutine

  !> Except on the root, `whole` is ignored, and need not be allocated.
  subroutine shoal_scatter(comm, whole, part, root, dim, stat)
    type(shoal_communicator), intent(in) :: comm
    type(*), dimension(..), intent(in), optional, target :: whole
    type(*), dimension(..), intent(inout), target :: part
    integer(c_int), intent(in) :: root
    integer(c_int), intent(in), optional :: dim
    integer, intent(out), optional :: stat
    call finish(c_scatter(comm%handle, whole, part, root, dim), stat)
  end subroutine

  !> Likewise.
  subroutine shoal_gather(comm, part, whole, root, dim, stat)
    type(shoal_communicator), intent(in) :: comm
    type(*), dimension(..), intent(in), target :: part
    type(*), dimension(..), intent(inout), optional, target :: whole
    integer(c_int), intent(in) :: root
    integer(c_int), intent(in), optional :: dim
    integer, intent(out), optional :: stat
    call finish(c_gather(comm%handle, part, whole, root, dim), stat)
  end subroutine

  subroutine shoal_all_gather(comm, part, whole, dim, stat)
    type(shoal_communicator), intent(in) :: comm
    type(*), dimension(..), intent(in), target :: part
    type(*), dimension(..), intent(inout), target :: whole
    integer(c_int), intent(in), optional :: dim
    integer, intent(out), optional :: stat
    call finish(c_all_gather(comm%handle, part, whole, dim), stat)
  end subroutine

  subroutine shoal_broadcast(comm, array, root, stat)
    type(shoal_communicator), intent(in) :: comm
    type(*), dimension(..), intent(inout), target :: array
    integer(c_int), intent(in) :: root
    integer, intent(out), optional :: stat
    call finish(c_broadcast(comm%handle, array, root), stat)
  end subroutine

  !> Copies an array from one split to another: along another dimension, or with other counts.
  subroutine shoal_reshard(comm, from, from_dim, to, to_dim, stat)
    type(shoal_communicator), intent(in) :: comm
    type(*), dimension(..), intent(in), target :: from
    type(*), dimension(..), intent(inout), target :: to
    integer(c_int), intent(in) :: from_dim, to_dim
    integer, intent(out), optional :: stat
    call finish(c_reshard(comm%handle, from, from_dim, to, to_dim), stat)
  end subroutine

  !> `how` is "sum", "min" or "max". `total` may be `own`.
  subroutine shoal_all_reduce(comm, own, total, how, stat)
    type(shoal_communicator), intent(in) :: comm
    type(*), dimension(..), intent(in), target :: own
    type(*), dimension(..), intent(inout), target :: total
    character(*), intent(in) :: how
    integer, intent(out), optional :: stat
    call finish(c_all_reduce(comm%handle, own, total, c_text(how)), stat)
  end subroutine

end module
