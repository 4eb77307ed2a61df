# The CUDA backend, which is built by default wherever nvcc is found.

if(NOT DEFINED SHOAL_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    set(nvcc_found ON)
  endif()
endif()
option(SHOAL_CUDA "Build the CUDA backend" ${nvcc_found})

if(SHOAL_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # The last also as PTX, which later GPUs compile when they first run it.
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
  endif()
  enable_language(CUDA)
  if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)  # CMake 3.25.1 does not know the flag.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  endif()
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)
  find_package(CUDAToolkit 12.5 REQUIRED)
  message(STATUS "shoal: CUDA ${CUDAToolkit_VERSION}, for ${CMAKE_CUDA_ARCHITECTURES}")

  add_library(shoal_kernels OBJECT)
  target_include_directories(shoal_kernels PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR})
  # As on the CPU, kernels fuse multiplies and adds only where they say so.
  target_compile_options(shoal_kernels PRIVATE
    --expt-relaxed-constexpr --fmad=false -Xptxas=-warn-spills -Xcompiler=-Wall,-Wextra
    "$<$<BOOL:${SHOAL_WERROR}>:-Werror=all-warnings;-Xptxas=-Werror;-Xcompiler=-Werror>")
  # clang-tidy cannot read nvcc's commands. It checks these files as the tests compile them.
  set_target_properties(shoal_kernels PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
else()
  message(STATUS "shoal: for CPUs only. CUDA needs nvcc on the PATH, or in CUDACXX")
endif()

# shoal_link_cuda(<target> [<library>...]): the runtime and these libraries, in a CUDA build.
function(shoal_link_cuda target)
  if(SHOAL_CUDA)
    target_link_libraries(${target} PRIVATE CUDA::cudart ${ARGN})
  endif()
endfunction()

# shoal_cuda_sources(<file>... [ELSE <file>...]): sources of the core library in a CUDA build, and
# those that stand in for them in any other.
function(shoal_cuda_sources)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "ELSE")
  if(NOT SHOAL_CUDA)
    target_sources(shoal PRIVATE ${arg_ELSE})
    return()
  endif()
  foreach(file IN LISTS arg_UNPARSED_ARGUMENTS)
    if(file MATCHES "\\.cu$")
      target_sources(shoal_kernels PRIVATE ${file})
    else()
      target_sources(shoal PRIVATE ${file})
    endif()
  endforeach()
endfunction()
