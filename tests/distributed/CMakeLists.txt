add_executable(distributed_test
  collectives_test.cpp failure_test.cpp main.cpp ops_test.cpp plan_test.cpp support.cpp)
target_include_directories(distributed_test PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(distributed_test PRIVATE shoal::distributed GTest::gtest GTest::gmock)
target_compile_options(distributed_test PRIVATE -O0)  # Time goes to the library and the compiler.
if(TARGET shoal::kokkos)
  target_sources(distributed_test PRIVATE kokkos_test.cpp)
  target_link_libraries(distributed_test PRIVATE shoal::kokkos)
endif()

function(add_distributed_test name ranks filter)
  shoal_add_mpi_test(distributed.${name} ${ranks} $<TARGET_FILE:distributed_test>
                     --gtest_brief=1 --gtest_filter=${filter})
  set_property(TEST distributed.${name} APPEND PROPERTY ENVIRONMENT OMP_WAIT_POLICY=passive)
endfunction()

foreach(ranks 1 3 4)
  add_distributed_test(ranks${ranks} ${ranks} -Plan.*:Large.*:Timeout.*:Finalize.*)
endforeach()
add_distributed_test(plan 1 Plan.*)
add_distributed_test(large 3 Large.*)
# These leave MPI with requests that never complete, or shut it down.
add_distributed_test(timeout 3 Timeout.*)
add_distributed_test(finalize 3 Finalize.*)
