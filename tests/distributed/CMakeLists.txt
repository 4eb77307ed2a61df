add_library(distributed_support STATIC main.cpp support.cpp ../support/device.cpp)
target_include_directories(distributed_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(distributed_support PUBLIC shoal::distributed GTest::gtest GTest::gmock)
# Time goes to the library and the compiler.
target_compile_options(distributed_support PUBLIC -O0)

add_executable(distributed_test
  decompositions_test.cpp
  blocks_test.cpp
  all_reduce_test.cpp collectives_test.cpp failure_test.cpp ops_test.cpp plan_test.cpp
  property_test.cpp reduce_test.cpp resharding_test.cpp timeout_test.cpp transport_test.cpp)
target_link_libraries(distributed_test PRIVATE distributed_support)

function(add_distributed_test name program ranks filter)
  shoal_add_mpi_test(${name} ${ranks} $<TARGET_FILE:${program}> --gtest_brief=1
                     --gtest_filter=${filter})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT OMP_WAIT_POLICY=passive ${ARGN})
endfunction()

# Timeout leaves MPI with requests that never complete, and Finalize shuts it down.
set(special Plan.*:Large.*:Property.*:Timeout*:Finalize.*)
foreach(ranks 1 2 3 4)
  add_distributed_test(distributed.ranks${ranks} distributed_test ${ranks} -${special})
endforeach()
# Enough for two levels of a reduction, and for three steps of an all-to-all.
add_distributed_test(distributed.ranks11 distributed_test 11 AllReduce.*:Resharding.Moves*)
add_distributed_test(distributed.plan distributed_test 1 Plan.*)
add_distributed_test(distributed.large distributed_test 3 Large.*)
add_distributed_test(distributed.property distributed_test 7 Property.*)
add_distributed_test(distributed.timeout distributed_test 3 Timeout*)
add_distributed_test(distributed.finalize distributed_test 3 Finalize.*)

# A program of its own, because a Kokkos with CUDA sends all that links it through nvcc.
if(TARGET shoal::kokkos)
  add_executable(distributed_kokkos_test kokkos_test.cpp)
  target_link_libraries(distributed_kokkos_test PRIVATE distributed_support shoal::kokkos)
  add_distributed_test(distributed.kokkos distributed_kokkos_test 3 *)
  if(Kokkos_ENABLE_CUDA)
    shoal_test_on_device(gpu distributed.kokkos)
  endif()
endif()

if(NOT SHOAL_CUDA)
  return()
endif()
set(transports staged)
if(SHOAL_NCCL)
  list(APPEND transports nccl)
  target_sources(shoal_simulated PRIVATE ../simulated/nccl.cpp)
  target_include_directories(shoal_simulated SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
endif()
shoal_add_simulated(distributed_test)

# `kind` is gpu or simulated.
function(add_device_test kind transport name ranks filter)
  set(program distributed_test)
  if(kind STREQUAL simulated)
    set(program distributed_test_simulated)
  endif()
  set(test ${kind}.distributed.${transport}.${name})
  add_distributed_test(${test} ${program} ${ranks} ${filter} SHOAL_TEST_TRANSPORT=${transport})
  shoal_test_on_device(${kind} ${test})
endfunction()

foreach(transport IN LISTS transports)
  foreach(ranks 2 3)
    add_device_test(gpu ${transport} ranks${ranks} ${ranks} -${special})
  endforeach()
  add_device_test(gpu ${transport} property 3 Property.*)
  add_device_test(simulated ${transport} ranks3 3 -${special})
  add_device_test(simulated ${transport} property 7 Property.*)
  foreach(kind gpu simulated)
    add_device_test(${kind} ${transport} timeout 3 Timeout*)
    add_device_test(${kind} ${transport} finalize 3 Finalize.*)
  endforeach()
endforeach()
