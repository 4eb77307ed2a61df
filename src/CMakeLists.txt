target_sources(shoal PRIVATE
  apply.cpp
  channel_pieces.cpp
  channels.cpp
  context.cpp
  conv/conv.cpp
  conv/operands.cpp
  conv/plan.cpp
  conv/shapes.cpp
  elementwise/binary.cpp
  elementwise/binary_ops.cpp
  elementwise/convert.cpp
  elementwise/generate.cpp
  elementwise/lowering.cpp
  geometry.cpp
  gpu.cpp
  layout.cpp
  loop_nest.cpp
  mirrored.cpp
  nest.cpp
  npy/array_file.cpp
  npy/file.cpp
  npy/header.cpp
  npy/scalar_type.cpp
  options.cpp
  overlap.cpp
  random.cpp
  reduction/reduce.cpp
  reorder.cpp
  split.cpp
  status.cpp
  tensor.cpp
  tiling.cpp
  view.cpp
  cpu/backend.cpp
  cpu/batch.cpp
  cpu/blas.cpp
  cpu/conv.cpp
  cpu/conv_depthwise.cpp
  cpu/conv_direct.cpp
  cpu/conv_filters.cpp
  cpu/conv_patches.cpp
  cpu/conv_tiles.cpp
  cpu/copy.cpp
  cpu/elementwise.cpp
  cpu/elementwise_loops.cpp
  cpu/instruction_set.cpp
  cpu/lanes.cpp
  cpu/lapack.cpp
  cpu/lookahead.cpp
  cpu/move.cpp
  cpu/prefetch.cpp
  cpu/move_kernels.cpp
  cpu/reduce.cpp
  cpu/reduce_loops.cpp
  cpu/reorder.cpp
  cpu/shuffle.cpp
  cpu/stage.cpp
  cpu/stencil.cpp
  cpu/tile_writer.cpp
  cpu/tiles.cpp)
shoal_cuda_sources(
  cuda/backend.cpp
  cuda/batch.cpp
  cuda/blas.cpp
  cuda/copy.cpp
  cuda/copy_kernel.cu
  cuda/gpus.cpp
  cuda/lapack.cpp
  cuda/offset_map.cpp
  cuda/runtime.cpp
  ELSE cuda/absent.cpp)
shoal_cuda_sources(
  cuda/conv.cpp
  cuda/conv_kernels.cu
  cuda/elementwise.cu
  cuda/queue_of.cpp
  cuda/reduce.cu
  ELSE cuda/absent_jobs.cpp)

# Not find_package(dnnl), which on Debian fails outright without OpenCL's development files.
option(SHOAL_ONEDNN "Convolve float32 with oneDNN, if it is found" ON)
find_library(SHOAL_ONEDNN_LIBRARY dnnl)
find_path(SHOAL_ONEDNN_INCLUDE_DIR dnnl.hpp)
if(SHOAL_ONEDNN AND SHOAL_ONEDNN_LIBRARY AND SHOAL_ONEDNN_INCLUDE_DIR)
  target_sources(shoal PRIVATE cpu/conv_onednn.cpp cpu/onednn.cpp)
  target_include_directories(shoal SYSTEM PRIVATE ${SHOAL_ONEDNN_INCLUDE_DIR})
  target_link_libraries(shoal PRIVATE ${SHOAL_ONEDNN_LIBRARY})
else()
  message(STATUS "shoal: without oneDNN (libdnnl-dev), so BLAS convolves float32 with many channels")
  target_sources(shoal PRIVATE cpu/conv_without_onednn.cpp)
endif()

# These let the compiler vectorise choices between values, and square roots. No result changes.
set_source_files_properties(cpu/elementwise_loops.cpp cpu/reduce_loops.cpp TARGET_DIRECTORY shoal
  PROPERTIES COMPILE_OPTIONS "-fno-trapping-math;-fno-math-errno")

# Kernels fuse multiplies and adds only where they say so, which keeps every path bit for bit alike.
target_compile_options(shoal PRIVATE -ffp-contract=off -fno-semantic-interposition)
# One set of kernels each for AVX-512, AVX2, NEON and the compiler's baseline.
target_compile_definitions(shoal PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
# Arm has one set only. This switches Highway's dispatch off there, and with it a target attribute
# that stops GCC from constructing vectors inside standard containers.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_compile_definitions(shoal PRIVATE TOOLCHAIN_MISS_SYS_AUXV_H)
endif()
