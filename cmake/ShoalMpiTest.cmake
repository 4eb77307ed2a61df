# The environment of every test that starts MPI. Open MPI leaks, so leaks are not looked for.
# One test asks for more memory than there is, and expects an exception. The sanitizers' usual exit
# status is also the program's for failed matrices.
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/local-mpi.env SHOAL_MPI_ENVIRONMENT REGEX "^[A-Z]")
list(APPEND SHOAL_MPI_ENVIRONMENT
  ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:exitcode=86 UBSAN_OPTIONS=exitcode=86)

# shoal_add_mpi_test(<name> <ranks> <program> [<argument>...])
function(shoal_add_mpi_test name ranks program)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
                                ${MPIEXEC_PREFLAGS} ${program} ${MPIEXEC_POSTFLAGS} ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${SHOAL_MPI_ENVIRONMENT}" PROCESSORS ${ranks})
endfunction()
