# This folder also builds alone against an installed shoal, as a user's project does.
cmake_minimum_required(VERSION 3.25)
project(shoal_examples LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  include(CheckLanguage)
  check_language(Fortran)
  if(CMAKE_Fortran_COMPILER)
    enable_language(Fortran)
  endif()
  find_package(shoal 0.1 REQUIRED)
endif()

# add_example(<source> <library>...), if shoal has those libraries.
function(add_example source)
  foreach(library IN LISTS ARGN)
    if(NOT TARGET ${library})
      return()
    endif()
  endforeach()
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

add_example(solve_with_status.cpp shoal::shoal)
add_example(solve_in_c.c shoal::c)
add_example(sharded_inverse.cpp shoal::distributed shoal::kokkos)
add_example(ensemble_kalman.cpp shoal::distributed)
add_example(block_jacobi.cpp shoal::distributed)
add_example(heat_stencil.cpp shoal::distributed)

set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)  # clang-tidy cannot read Fortran's.
add_example(robertson.f90 shoal::fortran_distributed)
