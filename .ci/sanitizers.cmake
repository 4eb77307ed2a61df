# AddressSanitizer and UBSan on only shoal's libraries and program, for one instruction set. The
# tests and the GPU code keep their flags and so come from ccache, which makes this several times
# quicker than the sanitize preset.

add_link_options(-fsanitize=address,undefined)

function(instrument target)
  if(TARGET ${target})
    target_compile_options(${target} PRIVATE
      -fsanitize=address,undefined -fno-sanitize-recover=all -g1 -UNDEBUG -w ${ARGN})
  endif()
endfunction()

function(instrument_all)
  # UBSan's checks of each access would double the time that unrolled kernels take to compile.
  set(unrolled -fno-sanitize=alignment,null,object-size,pointer-overflow,vptr)
  get_target_property(sources shoal SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    file(STRINGS ${source} is_kernel REGEX HWY_TARGET_INCLUDE)
    if(is_kernel)
      set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS ${unrolled})
    endif()
  endforeach()
  # They would take minutes each with AddressSanitizer's inline checks and scoped variables.
  instrument(shoal -O1
    -fno-sanitize-address-use-after-scope --param=asan-instrumentation-with-call-threshold=0)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_compile_options(shoal PRIVATE -march=haswell -maes -DHWY_COMPILE_ONLY_STATIC)
  endif()
  instrument(shoal_simulated -O1 ${unrolled})
  instrument(faults_test -O1 ${unrolled})
  # These do little of the tests' work.
  foreach(target shoal_distributed shoal_c shoal_cli allocation_test)
    instrument(${target} -O0)
  endforeach()
endfunction()
cmake_language(DEFER CALL instrument_all)
