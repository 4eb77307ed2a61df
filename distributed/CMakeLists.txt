add_library(shoal_distributed
  agreement.cpp
  all_reduce.cpp
  apply.cpp
  blocks.cpp
  call_checks.cpp
  call_terms.cpp
  checks.cpp
  collectives.cpp
  communicator.cpp
  connect.cpp
  decompositions.cpp
  distribution.cpp
  exchange.cpp
  factor_ops.cpp
  generate.cpp
  holding.cpp
  mpi_group.cpp
  mpi_transport.cpp
  ops.cpp
  placement.cpp
  plan.cpp
  reduced_call.cpp
  roll_call.cpp
  share.cpp
  sharded.cpp
  transfer.cpp
  wire_order.cpp)
add_library(shoal::distributed ALIAS shoal_distributed)
target_include_directories(shoal_distributed PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(shoal_distributed PUBLIC shoal MPI::MPI_CXX PRIVATE fmt::fmt)

if(SHOAL_CUDA)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${NCCL_ROOT} ENV NCCL_ROOT ${CUDAToolkit_INCLUDE_DIRS}
            PATH_SUFFIXES include)
  find_library(NCCL_LIBRARY nccl HINTS ${NCCL_ROOT} ENV NCCL_ROOT ${CUDAToolkit_LIBRARY_DIR}
               PATH_SUFFIXES lib)
  if(NCCL_INCLUDE_DIR AND NCCL_LIBRARY)
    set(nccl_found ON)
  endif()
endif()
option(SHOAL_NCCL "Move tensors between GPUs with NCCL" ${nccl_found})
if(SHOAL_NCCL AND NOT nccl_found)
  message(FATAL_ERROR "shoal: SHOAL_NCCL needs CUDA and NCCL (set NCCL_ROOT)")
elseif(SHOAL_NCCL)
  message(STATUS "shoal: NCCL from ${NCCL_LIBRARY}")
  target_sources(shoal_distributed PRIVATE nccl_transport.cpp)
  target_include_directories(shoal_distributed SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  shoal_link_cuda(shoal_distributed ${NCCL_LIBRARY})
else()
  if(SHOAL_CUDA)
    message(NOTICE "shoal: without NCCL, GPUs exchange through host memory (set NCCL_ROOT)")
  endif()
  target_sources(shoal_distributed PRIVATE nccl_absent.cpp)
endif()
