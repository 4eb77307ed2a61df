find_package(GTest REQUIRED)

add_library(shoal_test_support STATIC
  support/array.cpp
  support/device.cpp
  support/fixture.cpp
  support/generator.cpp
  support/main.cpp
  support/operand.cpp
  support/oracle.cpp
  support/problem.cpp)
target_include_directories(shoal_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(shoal_test_support PUBLIC shoal::shoal GTest::gtest)

if(SHOAL_CUDA)
  add_subdirectory(simulated)
endif()

# Points tests at CUDA. `kind` is gpu, for tests that are skipped without one, or simulated.
function(shoal_test_on_device kind)
  set_property(TEST ${ARGN} APPEND PROPERTY ENVIRONMENT SHOAL_TEST_DEVICE=cuda)
  set_tests_properties(${ARGN} PROPERTIES LABELS ${kind})
  if(kind STREQUAL gpu)
    set_tests_properties(${ARGN} PROPERTIES SKIP_RETURN_CODE 77
      SKIP_REGULAR_EXPRESSION "libcuda.so.1: cannot open")  # Kokkos links the driver.
  endif()
endfunction()

# Runs a program as one process for each suite in ARGN and one for the rest. Sets `tests`.
function(shoal_add_gtest_runs name program)
  set(tests ${name})
  set(rest "*-")
  foreach(suite IN LISTS ARGN)
    add_test(NAME ${name}.${suite} COMMAND ${program} --gtest_brief=1 --gtest_filter=${suite}.*)
    list(APPEND tests ${name}.${suite})
    string(APPEND rest "${suite}.*:")
  endforeach()
  add_test(NAME ${name} COMMAND ${program} --gtest_brief=1 --gtest_filter=${rest})
  # Tests run side by side and start more threads than there are cores, so idle threads must sleep.
  set_tests_properties(${tests} PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive TIMEOUT 900)
  return(PROPAGATE tests)
endfunction()

# Builds and runs <name>_test. With ON_DEVICE, it also runs as gpu.<name> and simulated.<name>.
function(shoal_add_gtest name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "ON_DEVICE" "" "SOURCES;LIBRARIES;SUITES")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE shoal_test_support ${arg_LIBRARIES})
  # Time is spent in the support library, and test bodies compile much faster this way.
  target_compile_options(${name}_test PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
  shoal_add_gtest_runs(${name} ${name}_test ${arg_SUITES})
  if(arg_ON_DEVICE AND SHOAL_CUDA)
    shoal_add_gtest_runs(gpu.${name} ${name}_test ${arg_SUITES})
    shoal_test_on_device(gpu ${tests})
    shoal_add_simulated(${name}_test)
    shoal_add_gtest_runs(simulated.${name} ${name}_test_simulated ${arg_SUITES})
    shoal_test_on_device(simulated ${tests})
  endif()
endfunction()

shoal_add_gtest(core
  SOURCES core/apply_test.cpp core/copy_test.cpp core/description_test.cpp core/random_test.cpp
          core/traps_test.cpp core/types_test.cpp
  LIBRARIES OpenMP::OpenMP_CXX)
shoal_add_gtest(ops ON_DEVICE
  SOURCES ops/interleaved_test.cpp ops/matmul_test.cpp ops/resources_test.cpp ops/solvers_test.cpp
          ops/splitting_test.cpp ops/status_test.cpp ops/strides_test.cpp
  LIBRARIES OpenMP::OpenMP_CXX
  SUITES Matmul Splitting Strided)
shoal_add_gtest(tensor ON_DEVICE
  SOURCES tensor/binary_cases_test.cpp tensor/binary_reference.cpp tensor/binary_test.cpp
          tensor/conv_test.cpp tensor/convert_test.cpp tensor/large_test.cpp
          tensor/layouts_test.cpp tensor/numerics_test.cpp
          tensor/offsets_test.cpp tensor/reduce_test.cpp tensor/support.cpp)
shoal_add_gtest(factor ON_DEVICE
  SOURCES factor/blocks_test.cpp factor/cholesky_test.cpp factor/lu_test.cpp factor/support.cpp)
shoal_add_gtest(device ON_DEVICE
  SOURCES device/kernels_test.cpp device/transfer_test.cpp $<$<BOOL:${SHOAL_CUDA}>:device/context_test.cpp>
  LIBRARIES $<TARGET_NAME_IF_EXISTS:CUDA::cudart>)
shoal_add_gtest(runtime ON_DEVICE SOURCES runtime/op_call_test.cpp)
shoal_add_gtest(concurrency SOURCES core/concurrency_test.cpp)
shoal_add_gtest(allocation SOURCES ops/allocation_test.cpp)
shoal_add_gtest(accuracy ON_DEVICE
  SOURCES accuracy/residual_test.cpp accuracy/singularity_test.cpp
  SUITES Residual)
shoal_add_gtest(spectral ON_DEVICE
  SOURCES spectral/accuracy_test.cpp spectral/answers_test.cpp spectral/iteration_test.cpp
          spectral/promises_test.cpp spectral/support.cpp
  SUITES Ratios)
if(TARGET shoal::kokkos)
  shoal_add_gtest(kokkos SOURCES kokkos/default_space_test.cpp kokkos/kokkos_test.cpp
                                 kokkos/tensor_ops_test.cpp LIBRARIES shoal::kokkos)
  if(Kokkos_ENABLE_CUDA)  # Such a Kokkos does not start without a GPU.
    shoal_test_on_device(gpu kokkos)
  endif()
endif()
add_subdirectory(fuzz)
if(TARGET shoal::distributed)
  add_subdirectory(distributed)
  add_subdirectory(cli)
endif()
