# Runs the examples from this build, and builds some of them in each way that a user's project can
# take shoal.

function(add_example_test name program ranks)
  if(NOT TARGET ${program})
    return()
  elseif(ranks EQUAL 0)
    add_test(NAME ${name} COMMAND ${directory}/${program})
  else()
    shoal_add_mpi_test(${name} ${ranks} ${directory}/${program})
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT OMP_WAIT_POLICY=passive)
  endif()
  if(program STREQUAL sharded_inverse AND Kokkos_ENABLE_CUDA)
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION
      "cudaErrorInsufficientDriver;cudaErrorNoDevice;cudaErrorStubLibrary;libcuda.so.1: cannot open")
  endif()
endfunction()

# Outside projects are given the same compilers and dependencies.
set(CMAKE_EXE_LINKER_FLAGS "${CMAKE_EXE_LINKER_FLAGS} ${SHOAL_SANITIZERS}")
set(settings "")
foreach(name CMAKE_BUILD_TYPE CMAKE_C_COMPILER CMAKE_CXX_COMPILER CMAKE_CXX_FLAGS
             CMAKE_EXE_LINKER_FLAGS CMAKE_Fortran_COMPILER CMAKE_MAKE_PROGRAM CMAKE_PREFIX_PATH
             BLA_VENDOR dlpack_DIR fmt_DIR hwy_DIR Kokkos_DIR MPI_C_COMPILER MPI_CXX_COMPILER
             MPI_Fortran_COMPILER)
  if(${name})
    string(APPEND settings "set(${name} [[${${name}}]] CACHE STRING \"\")\n")
  endif()
endforeach()
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/settings.cmake "${settings}")

# Runs the function `step` of package.cmake, in a new folder of that name.
function(add_package_test name step)
  add_test(NAME Package.${name} COMMAND ${CMAKE_COMMAND} -Dstep=${step}
    -Dsource=${PROJECT_SOURCE_DIR} -Dbuild=${PROJECT_BINARY_DIR} -Dgenerator=${CMAKE_GENERATOR}
    -Dlibdir=${CMAKE_INSTALL_LIBDIR} -Dshared=${BUILD_SHARED_LIBS} -Dwerror=${SHOAL_WERROR}
    -Dccache=${SHOAL_CCACHE} -Dversion=${PROJECT_VERSION} ${ARGN}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/package.cmake)
  set_tests_properties(Package.${name} PROPERTIES ENVIRONMENT "${SHOAL_MPI_ENVIRONMENT}")
endfunction()

set(directory ${CMAKE_CURRENT_BINARY_DIR}/install/examples)
add_example_test(Package.SolveWithStatus solve_with_status 0)
add_example_test(Package.ShardedInverse sharded_inverse 3)
if(TARGET shoal_cli)
  shoal_add_mpi_test(Package.Program 1
    ${CMAKE_CURRENT_BINARY_DIR}/install/prefix/${CMAKE_INSTALL_BINDIR}/shoal info)
endif()
if(TARGET shoal::c)
  add_package_test(COnly c_only)
endif()
if(TARGET robertson)
  add_package_test(FortranOnly fortran_only)
endif()
get_directory_property(package_tests TESTS)
set_tests_properties(${package_tests} PROPERTIES FIXTURES_REQUIRED package)
add_package_test(InstallsAndBuilds install -Dkokkos=$<TARGET_EXISTS:sharded_inverse>)
set_tests_properties(Package.InstallsAndBuilds PROPERTIES FIXTURES_SETUP package)

find_program(SHOAL_PKG_CONFIG pkg-config)
if(TARGET robertson AND SHOAL_PKG_CONFIG)
  add_package_test(ArchiveAndPkgConfig archive -Dpkg_config=${SHOAL_PKG_CONFIG})
  # Both write the build's install manifest.
  set_tests_properties(Package.InstallsAndBuilds Package.ArchiveAndPkgConfig
    PROPERTIES RESOURCE_LOCK install)
endif()
find_package(Git QUIET)
if(TARGET shoal::c AND GIT_FOUND)
  add_package_test(FetchContent fetch -Dgit=${GIT_EXECUTABLE})
  set_tests_properties(Package.FetchContent PROPERTIES TIMEOUT 1800)  # For a build without ccache.
endif()

set(directory ${PROJECT_BINARY_DIR}/examples)
add_example_test(Examples.SolveWithStatus solve_with_status 0)
add_example_test(Examples.SolveInC solve_in_c 0)
add_example_test(Examples.ShardedInverse sharded_inverse 3)
add_example_test(Examples.Robertson robertson 3)
add_example_test(Examples.EnsembleKalman ensemble_kalman 3)
add_example_test(Examples.BlockJacobi block_jacobi 3)
add_example_test(Examples.HeatStencil heat_stencil 4)
if(TARGET sharded_inverse AND Kokkos_ENABLE_CUDA)
  set_tests_properties(Examples.ShardedInverse PROPERTIES LABELS gpu)
endif()

# Compiles the first C++ listing on a page of the manual.
function(add_listing name page)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${page})
  file(READ ${PROJECT_SOURCE_DIR}/${page} text)
  if(NOT text MATCHES "```cpp\n([^`]+)```")
    message(FATAL_ERROR "${page} has no C++ listing")
  endif()
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "${CMAKE_MATCH_1}" @ONLY)
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

add_listing(new_op_listing docs/adding-an-op.md shoal::shoal)
target_include_directories(new_op_listing PRIVATE ${PROJECT_SOURCE_DIR})
if(TARGET sharded_inverse)
  add_listing(readme_listing README.md shoal::distributed shoal::kokkos)
endif()
