# Finds Kokkos, for shoal's own build and for users of the installed package.
macro(shoal_find_kokkos)
  # Debian's Kokkos warns if this is unset.
  if(NOT DEFINED CMAKE_CXX_EXTENSIONS)
    set(CMAKE_CXX_EXTENSIONS OFF)
  endif()
  if(NOT TARGET Kokkos::kokkos)
    find_package(Kokkos QUIET)
  endif()
  # Debian's Kokkos, a part of its Trilinos, names an include directory that does not exist.
  if(TARGET trilinos_kokkoscore AND Kokkos_INCLUDE_DIRS)
    set_target_properties(Kokkos::kokkos PROPERTIES
      INTERFACE_INCLUDE_DIRECTORIES "${Kokkos_INCLUDE_DIRS}")
  endif()
endmacro()
