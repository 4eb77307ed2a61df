if(NOT TARGET shoal_cli)
  return()
endif()

# The first python3 on the PATH is often one without NumPy.
function(has_numpy result candidate)
  execute_process(COMMAND ${candidate} -c "import numpy" RESULT_VARIABLE failed
                  OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(SHOAL_PYTHON NAMES python3 python VALIDATOR has_numpy DOC "A Python that has NumPy")
if(NOT SHOAL_PYTHON)
  message(NOTICE "shoal: no Python has NumPy, so the program's tests are left out "
                 "(install python3-numpy, or set SHOAL_PYTHON)")
  return()
endif()

set(environment ${SHOAL_MPI_ENVIRONMENT} OMP_WAIT_POLICY=passive
    MPIEXEC=${MPIEXEC_EXECUTABLE} MPIEXEC_NUMPROC_FLAG=${MPIEXEC_NUMPROC_FLAG}
    PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${PROJECT_SOURCE_DIR}/tests/slurm)
add_library(broken_blas MODULE broken_blas.cpp)
add_library(slow_disk MODULE slow_disk.cpp)
list(APPEND environment BROKEN_BLAS=$<TARGET_FILE:broken_blas> SLOW_DISK=$<TARGET_FILE:slow_disk>)
set(unittest ${SHOAL_PYTHON} -B -m unittest)

# Runs the command in ARGN with `target` as the program.
function(add_program_test name target)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment};SHOAL=$<TARGET_FILE:${target}>")
endfunction()

foreach(topic bad_input blocks dtypes elementwise faults job_memory jobs layouts npy ops outputs ranks reductions resume solvers streaming tools)
  add_program_test(program.${topic} shoal_cli ${unittest} ${topic}_test)
endforeach()
add_program_test(program.slurm shoal_cli
  ${PROJECT_SOURCE_DIR}/tests/slurm/with-cluster ${unittest} slurm_test)
set_tests_properties(program.slurm PROPERTIES SKIP_RETURN_CODE 77)

if(SHOAL_CUDA)
  shoal_add_simulated(shoal_cli)
  set_property(TEST program.slurm APPEND PROPERTY
    ENVIRONMENT SHOAL_SIMULATED=$<TARGET_FILE:shoal_cli_simulated>)
  # On a GPU, every test that does not promise equal bits. The simulated device is too slow for that.
  foreach(topic blocks device elementwise jobs layouts ops reductions solvers)
    add_program_test(gpu.program.${topic} shoal_cli ${unittest} ${topic}_test)
    shoal_test_on_device(gpu gpu.program.${topic})
  endforeach()
  add_program_test(simulated.program shoal_cli_simulated ${unittest} blocks_test device_test jobs_test)
  shoal_test_on_device(simulated simulated.program)
endif()
