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

set(environment ${SHOAL_MPI_ENVIRONMENT} OMP_WAIT_POLICY=passive SHOAL=$<TARGET_FILE:shoal_cli>
    MPIEXEC=${MPIEXEC_EXECUTABLE} MPIEXEC_NUMPROC_FLAG=${MPIEXEC_NUMPROC_FLAG})
foreach(topic bad_input dtypes npy ops outputs ranks tools)
  add_test(NAME program.${topic} COMMAND ${SHOAL_PYTHON} -B -m unittest ${topic}_test
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(program.${topic} PROPERTIES ENVIRONMENT "${environment}")
endforeach()
