! Judges results by Fortran's own intrinsics, which fix the meaning of every dimension.
program fortran_test
  use, intrinsic :: iso_c_binding, only: c_bool
  use, intrinsic :: iso_fortran_env
  use checks
  implicit none
  type(shoal_context) :: ctx
  real(real64) :: zero(1, 1) = 0

  call shoal_create(ctx, threads=1)
  if (command_argument_count() > 0) call shoal_inverse(ctx, zero, zero)
  call test_matrices
  call test_svd
  call test_factors
  call test_sections
  call test_components
  call test_blocks
  call test_types
  call test_dimensions
  call test_convolution
  call test_layouts
  call test_misuse
  call shoal_synchronize(ctx)
  call shoal_destroy(ctx)
  call shoal_destroy(ctx)

contains

  subroutine test_matrices
    real(real64) :: a(3, 3, 5), x(3, 3, 5), b(3, 2, 5), c(3, 2, 5), v(3, 5)
    integer :: status(5), stat, m
    a = matrices(3, 3, 5)
    b = matrices(3, 2, 5)
    call shoal_solve(ctx, a, b, c)
    call shoal_solve_vector(ctx, a, b(:, 2, :), v)
    do m = 1, 5
      call check(all(near(matmul(a(:, :, m), c(:, :, m)), b(:, :, m))), "solve")
    end do
    call check(all(near(v, c(:, 2, :))), "solve_vector")
    call shoal_apply(ctx, "matmul", a(:, :, 1), b, c, &
                     options=[shoal_option("alpha", 0.1d0), shoal_option("transform_a", "transpose")])
    call check(all(near(c(:, :, 4), 0.1d0 * matmul(transpose(a(:, :, 1)), b(:, :, 4)))), "matmul")

    a(:, :, 4) = 1
    call shoal_inverse(ctx, a, x, stat=stat)
    call check(stat == shoal_numerical_error, "a failure without a status")
    call shoal_inverse(ctx, a, x, status)
    call check(all(status == [0, 0, 0, shoal_singular, 0]), "status")
    call check(all(near(matmul(a(:, :, 2), matmul(x(:, :, 2), b(:, :, 1))), b(:, :, 1))), "inverse")
    call shoal_inverse(ctx, a, a, status)
    call check(all(near(a(:, :, :3), x(:, :, :3))), "in place")
    call shoal_inverse(ctx, a(:, :, 3:1), x(:, :, 3:1), status(3:1))
  end subroutine

  subroutine test_svd
    real(real64) :: a(4, 2, 3), u(4, 2, 3), s(2, 3), vh(2, 2, 3)
    a = matrices(4, 2, 3)
    call shoal_svd(ctx, a, u, s, vh, options=[shoal_option("full_matrices", "false")])
    call check(all(near(matmul(u(:, :, 3) * spread(s(:, 3), 1, 4), vh(:, :, 3)), a(:, :, 3))), "svd")
  end subroutine

  subroutine test_factors
    real(real64) :: a(2, 2), factors(2, 2), x(2)
    integer :: pivots(2), status
    a = reshape([1, 4, 2, 6], [2, 2])
    call shoal_lu(ctx, a, factors, pivots)
    call check(all(near([factors], [4d0, 0.25d0, 6d0, 0.5d0])) .and. all(pivots == 2), "as in LAPACK")
    call shoal_lu_solve_vector(ctx, factors, pivots, [5d0, 16d0], x)
    call check(all(near(x, [1d0, 2d0])), "lu_solve_vector")
    call shoal_lu_solve_vector(ctx, factors, [0, 1], [5d0, 16d0], x, status)
    call check(status == shoal_invalid_pivots, "pivots from 0")
    call shoal_cholesky(ctx, reshape([4d0, 2d0, -99d0, 10d0], [2, 2]), factors)
    call check(all(near([factors], [2d0, 1d0, 0d0, 3d0])), "the lower triangle")
  end subroutine

  subroutine test_sections
    real(real64), target :: big(0:6, -2:3, 8), a(3, 3, 4), x(3, 3, 4), grid(3, 3, 2, 2)
    integer :: status(8), grid_status(2, 2), stat
    a = matrices(3, 3, 4)
    call shoal_inverse(ctx, a, x)
    big = 7
    status = 7
    big(0:4:2, 3:1:-1, 1::2) = a
    call shoal_inverse(ctx, big(0:4:2, 3:1:-1, 1::2), big(1:3, -2:0, 8:5:-1), status(2::2))
    call check(all(near(big(1:3, -2:0, 8:5:-1), x)), "sections")
    call check(count(.not. near(big, 7d0)) == 72 .and. all(status(1::2) == 7), "their neighbours")
    ! Copies of these would not overlap.
    call shoal_inverse(ctx, big(0:4:2, 1:3, 1:5:2), big(0:4:2, 1:3, 3:7:2), stat=stat)
    call check_refused(stat, "x overlaps a")

    grid = reshape(a, shape(grid))
    grid(:, :, 2, 1) = 0
    call shoal_inverse(ctx, grid, grid, grid_status)
    call check(all([grid_status] == [0, shoal_singular, 0, 0]), "two batch dimensions")
  end subroutine

  subroutine test_components
    type cell
      real(real64) :: before, after
      complex(real64) :: wave
      real(real64) :: other
    end type
    type(cell), target :: cells(3)
    real(real64), pointer :: after(:)
    complex(real64), pointer :: waves(:)
    complex(real64) :: total
    cells = cell(0, 0, 0, 0)
    cells%before = [1, 2, 3]
    after => cells%after
    call shoal_multiply(ctx, cells%before, 2d0, after)
    call check(all(near(cells%after + cells%before, [3d0, 6d0, 9d0])), "components")
    waves => cells%wave
    waves = [(1, 2), (3, 4), (5, 6)]
    call shoal_sum(ctx, waves, total)
    call check(all(near([real(total), aimag(total)], [9d0, 12d0])), "elements 2.5 apart")
    call sum_assumed_size([1d0, 2d0])
  end subroutine

  subroutine sum_assumed_size(values)
    real(real64), intent(in) :: values(*)
    real(real64) :: total
    integer :: stat
    call shoal_sum(ctx, values, total, stat=stat)
    call check_refused(stat, "assumed-size")
  end subroutine

  subroutine test_blocks
    type(shoal_blocks) :: blocks
    real(real64) :: a(13), b(5), x(5)
    integer :: status(3), stat
    a = [matrices(2, 2, 1), matrices(3, 3, 1)]
    b = [1, 2, 3, 4, 5]
    call shoal_create(blocks, ctx, [2, -1], stat)
    call check(stat == shoal_invalid_argument, "a negative size")
    call shoal_create(blocks, ctx, [2, 0, 3])
    call shoal_solve_vector(blocks, a, b, x, status)
    call check(all(status == shoal_ok), "the blocks' status")
    call check(all(near([matmul(reshape(a(:4), [2, 2]), x(:2)), &
                         matmul(reshape(a(5:), [3, 3]), x(3:))], b)), "blocks")
    call shoal_destroy(blocks)
  end subroutine

  subroutine test_types
    complex(real32) :: z(2, 2), w(2, 2)
    complex(real64) :: wide(2, 2)
    real(real32) :: single(3)
    integer(int8) :: small(3)
    integer(int64) :: total
    logical(c_bool) :: flags(3)
    z = reshape([(1, 2), (3, 4), (5, 6), (7, 8)], [2, 2])
    call shoal_matmul(ctx, z, z, w, [shoal_option("alpha", (0., 1.))])
    call shoal_cast(ctx, w, wide)
    call check(all(abs(wide - (0, 1) * matmul(z, z)) < 1e-30), "complex")
    call shoal_subtract(ctx, [1., 2., 3.], 2., single, [shoal_option("relu", .true.)])
    call shoal_quantize(ctx, single, small, [shoal_option("scale", 0.25), shoal_option("zero_point", 3)])
    call shoal_sum(ctx, small, total)
    call check(all(small == [3, 3, 7]) .and. total == 13, "float32, int8 and int64")
    call shoal_less(ctx, [1, 5, 2], 3, flags)
    call check(logical(flags(1) .and. .not. flags(2) .and. flags(3)), "int32 and bool")
  end subroutine

  subroutine test_dimensions
    real(real64) :: a(2, 3, 4), b(2, 3, 4), over_one(2, 4), over_two(4)
    a = matrices(2, 3, 4)
    call shoal_sum(ctx, a, over_one, [shoal_option("axis", 2)])
    call check(all(near(over_one, sum(a, dim=2))), "sum along a dimension")
    call shoal_max(ctx, a, over_two, [shoal_option("axis", [1, 2])])
    call check(all(near(over_two, maxval(maxval(a, 1), 1))), "max along two")
    call shoal_add(ctx, a, a(:, :, 1), b)
    call check(all(near(b, a + spread(a(:, :, 1), 3, 4))), "broadcasting")
    call shoal_bias_add(ctx, a, a(1, :, 1), b, [shoal_option("axis", 2)])
    call check(all(near(b(2, :, 3), a(2, :, 3) + a(1, :, 1))), "bias along a dimension")
  end subroutine

  subroutine test_convolution
    real(real64) :: x(6, 4, 1, 1), w(2, 3, 1, 1), y(3, 4, 1, 1), biased(3, 4, 1, 1), padded(0:6, 6)
    type(shoal_option) :: options(2)
    integer :: i, j
    x(:, :, :, 1) = matrices(6, 4, 1)
    w(:, :, :, 1) = matrices(2, 3, 1)
    padded = 0
    padded(1:, :4) = x(:, :, 1, 1)
    options = [shoal_option("stride", [2, 1]), shoal_option("pad", [1, 0, 0, 2])]
    call shoal_conv(ctx, x, w, y=y, options=options)
    do j = 1, 4
      do i = 1, 3
        call check(near(y(i, j, 1, 1), sum(w(:, :, 1, 1) * padded(2 * i - 2:2 * i - 1, j:j + 2))), "conv")
      end do
    end do
    call shoal_conv(ctx, x, w, [5d0], biased, options)
    call check(all(near(biased, y + 5)), "conv with a bias")
  end subroutine

  subroutine test_layouts
    integer :: x(3, 2, 1), y(2, 3, 1), i
    real(real64) :: line(4)
    call shoal_arange(ctx, x, 1d0, 1d0)
    call check(all([x] == [(i, i=1, 6)]), "arange")
    call shoal_reorder(ctx, x, y, [shoal_option("to", "nhwc")])
    call check(all(y(:, :, 1) == transpose(x(:, :, 1))), "reorder")
    call shoal_linspace(ctx, line, 0d0, 2d0, endpoint=.false.)
    call shoal_fill(ctx, line(::3), 7d0)
    call check(all(near(line, [7d0, 0.5d0, 1d0, 7d0])), "linspace and fill")
  end subroutine

  subroutine test_misuse
    type(shoal_context) :: never_made
    real(real64) :: a(2, 2), nine(1, 1, 1, 1, 1, 1, 1, 1, 1), y(2)
    real(real64), allocatable, save :: unallocated(:, :)
    logical :: wide_flags(2, 2)
    integer :: stat, i
    a = 1
    call shoal_inverse(never_made, a, a, stat=stat)
    call check_refused(stat, "not created")
    call shoal_create(never_made, algorithm="fastest", stat=stat)
    call check_refused(stat, "'fastest'")
    call shoal_apply(ctx, "invert", a, a, stat=stat)
    call check_refused(stat, "no op 'invert'")
    call shoal_apply(ctx, "inverse", a, a, a, stat=stat)
    call check_refused(stat, "2 input(s)")
    call shoal_apply(ctx, "inverse", a, unallocated, stat=stat)
    call check_refused(stat, "0 input(s)")
    call shoal_inverse(ctx, a, a, split=[1, 1], stat=stat)
    call check_refused(stat, "communicator")
    call shoal_cast(ctx, nine, nine, stat=stat)
    call check_refused(stat, "rank 9")
    call shoal_less(ctx, a, a, wide_flags, stat=stat)
    call check_refused(stat, "c_bool")
    call shoal_sum(ctx, a, y, [shoal_option("axis", 0)], stat=stat)
    call check_refused(stat, "count from 1")
    call shoal_sum(ctx, a, y, [shoal_option("axis", [(i, i=1, 9)])], stat=stat)
    call check_refused(stat, "length from 1 to 8")
    call shoal_matmul(ctx, a, a, a, [shoal_option("alpha", "")], stat=stat)
    call check_refused(stat, "must be a number")
  end subroutine

end program
