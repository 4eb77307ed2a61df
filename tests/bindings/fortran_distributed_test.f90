! For 3 ranks, which hold 3, 0 and 2 of five matrices.
program fortran_distributed_test
  use mpi_f08
  use checks
  use shoal_distributed
  implicit none
  integer, parameter :: counts(0:2) = [3, 0, 2], firsts(0:2) = [1, 4, 4]
  type(shoal_context) :: ctx
  type(shoal_communicator) :: comm
  real(real64) :: a(3, 3, 5), x(3, 3, 5), everywhere(3, 3, 5), row(1, 3, 5), total(3, 3), value
  real(real64), allocatable, save :: own(:, :, :), part(:, :, :), on_root(:, :, :)
  integer, allocatable :: status(:)
  integer :: rank, stat, first, last, gpu

  call shoal_create(ctx)
  call shoal_create(comm, ctx, MPI_COMM_WORLD, stat=stat)
  call check_refused(stat, "MPI_Init")
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call shoal_local_gpu(MPI_COMM_WORLD, gpu)
  call check(gpu >= 0, "local_gpu")

  ! The module mpi's communicators are these integers.
  call shoal_create(comm, ctx, MPI_COMM_SELF%MPI_VAL)
  call shoal_all_reduce(comm, rank + 1d0, value, "sum")
  call check(near(value, rank + 1d0), "a communicator of one rank")
  call shoal_create(comm, ctx, MPI_COMM_WORLD, timeout=60d0)
  call shoal_all_reduce(comm, rank + 1d0, value, "sum")
  call check(near(value, 6d0), "all_reduce")
  value = rank
  call shoal_broadcast(comm, value, root=2)
  call check(near(value, 2d0), "broadcast")

  first = firsts(rank)
  last = first + counts(rank) - 1
  allocate (own(3, 3, first:last), part(3, 3, first:last), status(first:last))
  a = matrices(3, 3, 5)
  if (rank == 1) on_root = a
  call shoal_scatter(comm, on_root, own, root=1)
  call check(all(near(own, a(:, :, first:last))), "scatter")
  call shoal_inverse(ctx, a, x)
  status = 7
  call shoal_inverse(comm, own, part, status)
  call check(all(status == shoal_ok), "status")
  call shoal_gather(comm, part, on_root, root=1)
  if (rank == 1) call check(all(near(on_root, x)), "gather")
  call shoal_all_gather(comm, part, everywhere(3:1:-1, :, :))
  call check(all(near(everywhere(3:1:-1, :, :), x)), "all_gather into a section")

  call shoal_reshard(comm, own, 3, row, 1)
  call check(all(near(row(1, :, :), a(rank + 1, :, :))), "reshard")
  call shoal_matmul(comm, row, x(:, :, 2), part, split=[1, 0, 3])
  if (rank == 2) call check(all(near(part(:, :, 5), matmul(a(:, :, 5), x(:, :, 2)))), "matmul")
  call shoal_sum(comm, own, total, [shoal_option("axis", 3)], split=[3, 0])
  call check(all(near(total, sum(a, dim=3))), "sum across ranks")
  call shoal_arange(comm, row, 0d0, 1d0, dim=1)
  call check(near(row(1, 2, 5), rank + 3d0 + 4 * 9), "arange across ranks")

  ! One rank's mistake is every rank's error.
  call shoal_inverse(comm, own, part, split=[3, 3 + rank], stat=stat)
  call check_refused(stat, "no dimension 4 (on rank 1)")
  call shoal_inverse(comm, own, part, split=[3], stat=stat)
  call check_refused(stat, "split has 1 elements")
  call shoal_gather(comm, part, on_root, root=0, stat=stat)
  call check_refused(stat, "not allocated")
  if (rank == 2) own(:, :, 5) = 0
  call shoal_inverse(comm, own, part, stat=stat)
  call check(stat == shoal_numerical_error .and. index(shoal_last_error(), "4 (singular)") > 0, "failure")

  call shoal_destroy(ctx)
  call shoal_destroy(comm)
  call MPI_Finalize()
end program
