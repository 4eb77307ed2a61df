# Instruments only shoal's libraries, for one instruction set. The tests and the GPU code keep their
# flags and so come from ccache, which makes this several times quicker than the sanitize preset.

add_link_options(-fsanitize=address)

function(instrument_libraries)
  foreach(target shoal shoal_distributed shoal_simulated shoal_c allocation_test faults_test)
    target_compile_options(${target} PRIVATE -fsanitize=address -O1 -g1 -UNDEBUG -w)
  endforeach()
  # Unrolled kernels would take minutes each to compile with inline checks and scoped variables.
  target_compile_options(shoal PRIVATE
    -fno-sanitize-address-use-after-scope --param=asan-instrumentation-with-call-threshold=0)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_compile_options(shoal PRIVATE -march=haswell -maes -DHWY_COMPILE_ONLY_STATIC)
  endif()
endfunction()
cmake_language(DEFER CALL instrument_libraries)
