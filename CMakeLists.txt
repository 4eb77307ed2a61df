cmake_minimum_required(VERSION 3.25)
project(shoal VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Distributed batched linear algebra")

option(BUILD_SHARED_LIBS "Build shared libraries" ON)
option(SHOAL_BUILD_TESTS "Build the tests and the examples" OFF)
option(SHOAL_BUILD_BENCHMARKS "Build the race against other libraries" OFF)
option(SHOAL_WERROR "Treat compiler warnings as errors" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(GNUInstallDirs)
include(ShoalBuildSettings)
include(ShoalKokkos)
include(ShoalLapack)

find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
shoal_find_lapack(REQUIRED)
set(MPI_CXX_SKIP_MPICXX ON)  # The C++ bindings left the standard in MPI 3.
find_package(MPI QUIET COMPONENTS CXX)
find_package(CLI11 QUIET)
shoal_find_kokkos()

add_library(shoal)
add_library(shoal::shoal ALIAS shoal)
target_compile_features(shoal PUBLIC cxx_std_20)
target_include_directories(shoal PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                 PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(shoal PRIVATE fmt::fmt hwy::hwy OpenMP::OpenMP_CXX LAPACK::LAPACK)
add_subdirectory(src)
add_subdirectory(solvers)
add_subdirectory(runtime)

if(TARGET Kokkos::kokkos)
  add_library(shoal_kokkos INTERFACE)
  add_library(shoal::kokkos ALIAS shoal_kokkos)
  target_link_libraries(shoal_kokkos INTERFACE shoal Kokkos::kokkos)
elseif(SHOAL_BUILD_TESTS)
  message(NOTICE "shoal: Kokkos was not found, so its tests and its example are left out "
                 "(install libtrilinos-kokkos-dev, or set Kokkos_ROOT)")
else()
  message(STATUS "shoal: Kokkos was not found. The installed package can still use any Kokkos")
endif()

if(MPI_FOUND)
  message(STATUS "shoal: MPI ${MPI_CXX_VERSION}, started with ${MPIEXEC_EXECUTABLE}")
  add_subdirectory(distributed)
  if(CLI11_FOUND)
    add_subdirectory(cli)
  else()
    message(NOTICE "shoal: CLI11 was not found, so the shoal program is left out "
                   "(install libcli11-dev, or set CLI11_ROOT)")
  endif()
else()
  message(NOTICE "shoal: MPI was not found, so shoal::distributed and the shoal program are left "
                 "out (install libopenmpi-dev, or set MPI_HOME)")
endif()

include(ShoalInstall)

if(SHOAL_BUILD_TESTS)
  enable_testing()
  include(ShoalMpiTest)
  add_subdirectory(examples)
  add_subdirectory(tests)
  add_subdirectory(tests/examples)
endif()
if(SHOAL_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
