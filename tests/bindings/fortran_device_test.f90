! Arrays in GPU memory, which the host cannot read, and so cannot have copied.
program fortran_device_test
  use, intrinsic :: iso_c_binding
  use checks
  implicit none

  interface
    integer(c_int) function cuda_malloc(memory, bytes) bind(c, name="cudaMalloc")
      import
      type(c_ptr), intent(out) :: memory
      integer(c_size_t), value :: bytes
    end function

    integer(c_int) function cuda_copy(to, from, bytes, direction, stream) bind(c, name="cudaMemcpyAsync")
      import
      type(c_ptr), value :: to, from, stream
      integer(c_size_t), value :: bytes
      integer(c_int), value :: direction
    end function
  end interface

  integer(c_int), parameter :: by_address = 4  ! cudaMemcpyDefault
  type(shoal_context) :: cpu, gpu
  real(real64), target :: a(3, 3, 4), found(3, 3, 4)
  real(real64), pointer :: on_gpu(:, :, :)
  type(c_ptr) :: memory
  integer :: stat

  call shoal_create(gpu, gpu=0, stream=c_null_ptr, stat=stat)
  if (stat == shoal_system_error) then
    print "(a)", shoal_last_error()
    stop 77
  end if
  a = matrices(3, 3, 4)
  call check(cuda_malloc(memory, c_sizeof(a)) == 0, "cudaMalloc")
  call c_f_pointer(memory, on_gpu, shape(a))
  call check(cuda_copy(memory, c_loc(a), c_sizeof(a), by_address, c_null_ptr) == 0, "upload")
  call shoal_inverse(gpu, on_gpu(:, :, 1::2), on_gpu(:, :, 1::2))
  call shoal_multiply(gpu, on_gpu, 2d0, on_gpu)
  call check(cuda_copy(c_loc(found), memory, c_sizeof(a), by_address, c_null_ptr) == 0, "download")
  call shoal_synchronize(gpu)

  call shoal_create(cpu)
  call shoal_inverse(cpu, a(:, :, 1::2), a(:, :, 1::2))
  call check(all(near(found, 2 * a)), "the CPU's result")
  call shoal_inverse(gpu, a, a, stat=stat)
  call check_refused(stat, "a is host memory")
  call shoal_destroy(cpu)
  call shoal_destroy(gpu)
end program
