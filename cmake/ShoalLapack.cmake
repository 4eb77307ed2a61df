# Finds BLAS and LAPACK as LAPACK::LAPACK. BLA_VENDOR chooses among them, as usual.
#
# Debian keeps each build of OpenBLAS in its own directory and makes the pthread one the default,
# but its threads fight with OpenMP's. Linking the OpenMP build by its full path also puts that
# directory on the run path, so the loader makes the same choice.
macro(shoal_find_lapack)
  block(PROPAGATE LAPACK_FOUND LAPACK_LIBRARIES)
    if(NOT BLA_VENDOR AND NOT DEFINED ENV{BLA_VENDOR})
      list(APPEND CMAKE_LIBRARY_PATH "/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-openmp")
    endif()
    find_package(LAPACK ${ARGN})
  endblock()
endmacro()
