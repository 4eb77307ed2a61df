shoal_add_gtest(c ON_DEVICE SOURCES c_test.cpp LIBRARIES shoal::c)

# The bindings' libraries would load the real shoal beside the simulated one, so their objects go in.
function(link_objects program)
  foreach(library IN LISTS ARGN)
    target_sources(${program} PRIVATE $<TARGET_OBJECTS:${library}>)
  endforeach()
  target_link_libraries(${program} PRIVATE fmt::fmt)
endfunction()
if(SHOAL_CUDA)
  link_objects(c_test_simulated shoal_c)
endif()

if(TARGET shoal::c_distributed)
  add_executable(c_distributed_test c_distributed_test.c)
  set_target_properties(c_distributed_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_compile_options(c_distributed_test PRIVATE -pedantic)
  target_link_libraries(c_distributed_test PRIVATE shoal::c_distributed)
  shoal_add_mpi_test(c.distributed 3 $<TARGET_FILE:c_distributed_test>)
endif()

if(NOT TARGET shoal::fortran)
  return()
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)  # clang-tidy cannot read Fortran's.
add_compile_options(-O0)
add_library(fortran_checks STATIC checks.f90)
target_link_libraries(fortran_checks PUBLIC shoal::fortran)

function(add_fortran_program name)
  add_executable(${name} ${name}.f90)
  target_link_libraries(${name} PRIVATE fortran_checks ${ARGN})
endfunction()

add_fortran_program(fortran_test)
add_test(NAME fortran COMMAND fortran_test)
add_test(NAME fortran.StopsWithoutStat COMMAND fortran_test stop)
set_tests_properties(fortran.StopsWithoutStat PROPERTIES
  PASS_REGULAR_EXPRESSION "1 of 1 matrices failed.*ERROR STOP")

if(TARGET shoal::fortran_distributed)
  add_fortran_program(fortran_distributed_test shoal::fortran_distributed)
  shoal_add_mpi_test(fortran.distributed 3 $<TARGET_FILE:fortran_distributed_test>)
endif()

if(SHOAL_CUDA)
  add_fortran_program(fortran_device_test CUDA::cudart)
  add_test(NAME gpu.fortran COMMAND fortran_device_test)
  shoal_test_on_device(gpu gpu.fortran)
  shoal_add_simulated(fortran_device_test)
  link_objects(fortran_device_test_simulated shoal_c shoal_fortran shoal_fortran_glue)
  add_test(NAME simulated.fortran COMMAND fortran_device_test_simulated)
  shoal_test_on_device(simulated simulated.fortran)
endif()
