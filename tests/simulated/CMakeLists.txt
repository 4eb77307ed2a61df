# shoal_simulated is all of shoal's libraries, with the kernels compiled for the host and stand-ins
# in place of NVIDIA's libraries. It is never installed.

find_package(Boost REQUIRED COMPONENTS context)

add_library(shoal_simulated SHARED
  decompositions.cpp devices.cpp kernels.cpp libraries.cpp memory.cpp streams.cpp triangles.cpp)
target_include_directories(shoal_simulated PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(shoal_simulated SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_compile_options(shoal_simulated PRIVATE -fno-semantic-interposition)
# A call that has no stand-in fails here.
target_link_options(shoal_simulated PRIVATE LINKER:--no-undefined)
target_link_libraries(shoal_simulated PRIVATE Boost::context)

foreach(library shoal shoal_distributed)
  if(TARGET ${library})
    target_sources(shoal_simulated PRIVATE $<TARGET_OBJECTS:${library}>)
    get_target_property(needed ${library} LINK_LIBRARIES)
    list(FILTER needed EXCLUDE REGEX "^shoal|^CUDA::|[Nn][Cc][Cc][Ll]|^::@")
    target_link_libraries(shoal_simulated PRIVATE ${needed})
  endif()
endforeach()

# Makes the host compiler take these .cu files, in the calling directory's targets.
function(shoal_simulate_kernels)
  # Kernels keep values of several types in the same shared memory.
  set(options -include ${PROJECT_SOURCE_DIR}/tests/simulated/kernel_language.hpp
    -ffp-contract=off -fno-strict-aliasing -Wno-unknown-pragmas $<$<NOT:$<CONFIG:Debug>>:-O1>)
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${options}")
endfunction()

get_target_property(kernels shoal_kernels SOURCES)
shoal_simulate_kernels(${kernels})
target_sources(shoal_simulated PRIVATE ${kernels})

# Links the objects of an executable a second time, as <target>_simulated.
function(shoal_add_simulated target)
  add_executable(${target}_simulated $<TARGET_OBJECTS:${target}>)
  get_target_property(needed ${target} LINK_LIBRARIES)
  list(FILTER needed EXCLUDE REGEX "CUDA::|^::@")
  # It comes first and defines all that the real libraries do, so the linker drops those.
  target_link_libraries(${target}_simulated PRIVATE shoal_simulated ${needed})
  target_link_options(${target}_simulated PRIVATE LINKER:--as-needed)
  set_target_properties(${target}_simulated PROPERTIES LINKER_LANGUAGE CXX)
endfunction()

add_executable(faults_test faults_test.cu)
shoal_simulate_kernels(faults_test.cu)
target_link_libraries(faults_test PRIVATE shoal_simulated GTest::gtest_main)
add_test(NAME simulated.faults COMMAND faults_test --gtest_brief=1 --gtest_death_test_style=threadsafe)
set_tests_properties(simulated.faults PROPERTIES LABELS simulated)
