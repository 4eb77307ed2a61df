target_sources(shoal PRIVATE
  cholesky.cpp
  det.cpp
  factor_op.cpp
  inverse.cpp
  lu.cpp
  matmul.cpp
  solve.cpp
  blocks/apply.cpp
  blocks/move_cpu.cpp
  blocks/plan.cpp
  blocks/products.cpp
  cpu/careful_factor.cpp
  cpu/factor.cpp
  cpu/inverse.cpp
  cpu/matmul.cpp
  cpu/row_lu.cpp
  cpu/solve.cpp
  cpu/substitution.cpp
  cpu/sweep.cpp
  cpu/tile_solver.cpp)
shoal_cuda_sources(
  blocks/move_cuda.cu
  cuda/careful.cu
  cuda/factor.cpp
  cuda/factor_kernel.cu
  cuda/fused_c128.cu
  cuda/fused_c64.cu
  cuda/fused_f32.cu
  cuda/fused_f64.cu
  cuda/matmul.cpp
  cuda/products.cu
  cuda/solver.cpp
  ELSE cuda/absent.cpp)

# These files are vectorised by hand. The compiler would only widen copies of their small structs,
# and a wide load after narrow stores waits for every store in flight.
set_source_files_properties(cpu/inverse.cpp cpu/matmul.cpp cpu/solve.cpp cpu/tile_solver.cpp
  blocks/products.cpp
  cpu/factor.cpp cpu/row_lu.cpp cpu/substitution.cpp cpu/sweep.cpp
  ../src/cpu/lanes.cpp ../src/cpu/stage.cpp
  TARGET_DIRECTORY shoal PROPERTIES COMPILE_OPTIONS "-fno-tree-vectorize;-fno-tree-slp-vectorize")

target_sources(shoal PRIVATE
  eigh.cpp
  lstsq.cpp
  qr.cpp
  svd.cpp
  cpu/spectral.cpp
  cpu/spectral_lapack.cpp
  spectral/task.cpp)
shoal_cuda_sources(cuda/spectral.cpp cuda/spectral_kernel.cu ELSE cuda/spectral_absent.cpp)
# Unlike the others, these kernels gain nothing from more inlining and unrolling than they ask for.
set_source_files_properties(cpu/spectral.cpp TARGET_DIRECTORY shoal PROPERTIES
  COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O2>;-fno-tree-vectorize;-fno-tree-slp-vectorize")
