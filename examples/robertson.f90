! Robertson's stiff reactions in every cell of a mesh, by a linearly implicit method of second order
! (Rosenbrock's, in two stages). Cells run at 1, 1/10 and 1/100 of the usual rates, so they end at
! the known solution for t = 40, 4 and 0.4. Run it with `mpirun -n 3 robertson`.
program robertson
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  use shoal
  use shoal_distributed
  implicit none
  integer, parameter :: steps = 2000
  real(real64), parameter :: k1 = 0.04d0, k2 = 3d7, k3 = 1d4, gamma = 1 + sqrt(0.5d0)
  real(real64), parameter :: known(3, 0:2) = reshape([0.7158271d0, 9.185535d-6, 0.2841637d0, &
                                                      0.9055187d0, 2.240476d-5, 0.09445892d0, &
                                                      0.9851721d0, 3.386395d-5, 0.01479402d0], [3, 3])
  type(shoal_context) :: ctx
  type(shoal_communicator) :: comm
  real(real64), allocatable :: y(:, :), speed(:), w(:, :, :), first(:, :), second(:, :)
  real(real64) :: t, h, error
  integer :: rank, cells, cell, step

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call shoal_create(ctx, threads=1)
  call shoal_create(comm, ctx, MPI_COMM_WORLD)

  cells = 200 + 10 * rank
  allocate (y(3, cells), w(3, 3, cells), first(3, cells), second(3, cells))
  speed = [(0.1d0**mod(cell, 3), cell=1, cells)]
  y = spread([1, 0, 0], 2, cells)
  t = 0
  do step = 1, steps
    h = 40 * 1d-7**(1 - real(step, real64) / steps) - t  ! Steps grow geometrically.
    do cell = 1, cells
      w(:, :, cell) = step_matrix(y(:, cell), gamma * h * speed(cell))
    end do
    ! Cells are independent, so the ranks need not meet. A singular matrix would stop the program.
    call shoal_inverse(ctx, w, w)
    call shoal_matvec(ctx, w, rates(y), first)
    call shoal_matvec(ctx, w, rates(y + h * first) - 2 * first, second)
    y = y + h * (1.5d0 * first + 0.5d0 * second)
    t = t + h
  end do

  call shoal_max(comm, abs(y / known(:, [(mod(cell, 3), cell=1, cells)]) - 1), error)
  if (rank == 0) print "(a, es8.2)", "largest relative error on any rank: ", error
  call shoal_destroy(comm)
  call shoal_destroy(ctx)
  call MPI_Finalize()
  if (.not. error < 1d-4) error stop 1

contains

  pure function rates(y) result(f)
    real(real64), intent(in) :: y(:, :)
    real(real64) :: f(3, size(y, 2))
    f(1, :) = speed * (k3 * y(2, :) * y(3, :) - k1 * y(1, :))
    f(3, :) = speed * k2 * y(2, :)**2
    f(2, :) = -f(1, :) - f(3, :)
  end function

  !> The identity, less `scale` times the Jacobian.
  pure function step_matrix(y, scale) result(w)
    real(real64), intent(in) :: y(3), scale
    real(real64) :: w(3, 3)
    integer :: i
    w(1, :) = -scale * [-k1, k3 * y(3), k3 * y(2)]
    w(3, :) = -scale * [0d0, 2 * k2 * y(2), 0d0]
    w(2, :) = -w(1, :) - w(3, :)
    do i = 1, 3
      w(i, i) = w(i, i) + 1
    end do
  end function

end program
