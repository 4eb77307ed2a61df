# libFuzzer's targets for what shoal reads. scripts/fuzz builds this folder alone, with Clang.
cmake_minimum_required(VERSION 3.25)
project(shoal_fuzz LANGUAGES CXX)

set(root ${CMAKE_CURRENT_SOURCE_DIR}/../..)
cmake_path(NORMAL_PATH root)
include_directories(${root} ${root}/include)
if(NOT PROJECT_IS_TOP_LEVEL)  # Compiled and linted with the tests, so that they stay in step.
  add_library(fuzz_targets OBJECT job.cpp npy.cpp record.cpp)
  target_compile_options(fuzz_targets PRIVATE -O0)
  target_link_libraries(fuzz_targets PRIVATE fmt::fmt)
  return()
endif()

set(CMAKE_CXX_STANDARD 20)
foreach(package fmt nlohmann_json tomlplusplus)
  find_package(${package} REQUIRED)
endforeach()
set(sanitizers -fsanitize=fuzzer,address,undefined,float-cast-overflow -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -O1 -gline-tables-only -ffunction-sections)
add_link_options(${sanitizers} LINKER:--gc-sections,-z,start-stop-gc)

# The sources in ARGN are instrumented. All else, such as the kernels, comes from SHOAL_LIBRARY.
function(add_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${root})
  add_executable(${name} ${name}.cpp ${ARGN})
  target_link_libraries(${name} PRIVATE ${SHOAL_LIBRARY} fmt::fmt nlohmann_json::nlohmann_json
                                        tomlplusplus::tomlplusplus)
endfunction()

add_fuzzer(npy src/npy/header.cpp)
add_fuzzer(record cli/ranges.cpp cli/record.cpp src/status.cpp src/tiling.cpp)
add_fuzzer(job
  cli/number_types.cpp cli/script/pipeline.cpp cli/script/read_script.cpp cli/script/schedule.cpp
  cli/script/script.cpp cli/values.cpp
  distributed/distribution.cpp distributed/holding.cpp distributed/placement.cpp
  src/conv/conv.cpp src/conv/shapes.cpp src/elementwise/convert.cpp src/geometry.cpp
  src/reduction/reduce.cpp src/split.cpp)
