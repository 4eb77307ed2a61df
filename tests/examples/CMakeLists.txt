# Runs the examples twice: from this build, and built by an outside project against an installed
# shoal that has since been moved.

set(prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
set(consumer ${CMAKE_CURRENT_BINARY_DIR}/consumer)

function(add_example_tests suite directory)
  add_test(NAME ${suite}.SolveWithStatus COMMAND ${directory}/solve_with_status)
  if(TARGET sharded_inverse)
    shoal_add_mpi_test(${suite}.ShardedInverse 3 ${directory}/sharded_inverse)
    if(Kokkos_ENABLE_CUDA)
      set_tests_properties(${suite}.ShardedInverse PROPERTIES
        SKIP_REGULAR_EXPRESSION "cudaErrorInsufficientDriver;cudaErrorNoDevice")
    endif()
  endif()
endfunction()

add_example_tests(Package ${consumer})
if(TARGET shoal_cli)
  shoal_add_mpi_test(Package.Program 1 ${prefix}/${CMAKE_INSTALL_BINDIR}/shoal info)
endif()
get_directory_property(package_tests TESTS)
set_tests_properties(${package_tests} PROPERTIES FIXTURES_REQUIRED package)

# The outside project is given the same compiler and dependencies.
set(settings "")
foreach(name CMAKE_BUILD_TYPE CMAKE_CXX_COMPILER CMAKE_CXX_FLAGS CMAKE_MAKE_PROGRAM
             CMAKE_PREFIX_PATH BLA_VENDOR fmt_DIR hwy_DIR Kokkos_DIR MPI_CXX_COMPILER)
  if(${name})
    string(APPEND settings "set(${name} [[${${name}}]] CACHE STRING \"\")\n")
  endif()
endforeach()
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/settings.cmake "${settings}")

add_test(NAME Package.InstallsAndBuilds COMMAND ${CMAKE_COMMAND}
  -Dbuild=${PROJECT_BINARY_DIR} -Dexamples=${PROJECT_SOURCE_DIR}/examples -Dprefix=${prefix}
  -Dconsumer=${consumer} -Dgenerator=${CMAKE_GENERATOR}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/install_and_build.cmake)
set_tests_properties(Package.InstallsAndBuilds PROPERTIES FIXTURES_SETUP package)

add_example_tests(Examples ${PROJECT_BINARY_DIR}/examples)
if(TARGET sharded_inverse AND Kokkos_ENABLE_CUDA)
  set_tests_properties(Examples.ShardedInverse PROPERTIES LABELS gpu)
endif()
