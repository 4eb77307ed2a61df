find_package(GTest REQUIRED)

add_library(shoal_test_support STATIC
  support/array.cpp
  support/fixture.cpp
  support/generator.cpp
  support/operand.cpp
  support/oracle.cpp
  support/problem.cpp)
target_include_directories(shoal_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(shoal_test_support PUBLIC shoal::shoal GTest::gtest)

# Builds <name>_test. CTest runs it as one process, or as one for each of SUITES and one for the rest.
function(shoal_add_gtest name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;SUITES")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE shoal_test_support GTest::gtest_main ${arg_LIBRARIES})
  # Time is spent in the support library, and test bodies compile much faster this way.
  target_compile_options(${name}_test PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
  set(tests ${name})
  set(rest "*-")
  foreach(suite IN LISTS arg_SUITES)
    add_test(NAME ${name}.${suite} COMMAND ${name}_test --gtest_brief=1 --gtest_filter=${suite}.*)
    list(APPEND tests ${name}.${suite})
    string(APPEND rest "${suite}.*:")
  endforeach()
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1 --gtest_filter=${rest})
  # Tests run side by side and start more threads than there are cores, so idle threads must sleep.
  set_tests_properties(${tests} PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive TIMEOUT 900)
endfunction()

shoal_add_gtest(core
  SOURCES core/apply_test.cpp core/copy_test.cpp core/description_test.cpp core/random_test.cpp
          core/types_test.cpp
  LIBRARIES OpenMP::OpenMP_CXX)
shoal_add_gtest(ops
  SOURCES ops/matmul_test.cpp ops/resources_test.cpp ops/solvers_test.cpp ops/splitting_test.cpp
          ops/status_test.cpp ops/strides_test.cpp
  LIBRARIES OpenMP::OpenMP_CXX
  SUITES Matmul Splitting Strided)
shoal_add_gtest(allocation SOURCES ops/allocation_test.cpp)
shoal_add_gtest(accuracy
  SOURCES accuracy/residual_test.cpp accuracy/singularity_test.cpp
  SUITES Residual)
if(TARGET shoal::kokkos)
  shoal_add_gtest(kokkos SOURCES kokkos/kokkos_test.cpp LIBRARIES shoal::kokkos)
endif()
if(TARGET shoal::distributed)
  add_subdirectory(distributed)
  add_subdirectory(cli)
endif()
