# Finds what the C API and the Fortran module need. Sets binding_languages.

find_package(dlpack QUIET)  # Its package states a version that is not the header's.
if(NOT TARGET dlpack::dlpack)
  message(NOTICE "shoal: DLPack was not found, so shoal::c and shoal::fortran are left out "
                 "(install libdlpack-dev, or set dlpack_ROOT)")
endif()

# Inside another project, Fortran is wanted if that project has enabled it.
if(NOT DEFINED SHOAL_FORTRAN AND TARGET dlpack::dlpack)
  if(PROJECT_IS_TOP_LEVEL)
    include(CheckLanguage)
    check_language(Fortran)
  endif()
  if(CMAKE_Fortran_COMPILER AND (PROJECT_IS_TOP_LEVEL OR CMAKE_Fortran_COMPILER_LOADED))
    enable_language(Fortran)
  endif()
elseif(SHOAL_FORTRAN)
  enable_language(Fortran)
endif()
set(fortran_found OFF)
if(CMAKE_Fortran_COMPILER_LOADED AND TARGET dlpack::dlpack)
  cmake_path(GET CMAKE_Fortran_COMPILER PARENT_PATH compiler_dir)
  find_file(SHOAL_FORTRAN_BINDING_HEADER ISO_Fortran_binding.h NO_DEFAULT_PATH
    PATHS ${CMAKE_Fortran_IMPLICIT_INCLUDE_DIRECTORIES} ${CMAKE_Fortran_IMPLICIT_LINK_DIRECTORIES}
          ${compiler_dir}/..
    PATH_SUFFIXES include include/flang)
  if(SHOAL_FORTRAN_BINDING_HEADER)
    set(fortran_found ON)
  endif()
endif()
option(SHOAL_FORTRAN "Build the Fortran module" ${fortran_found})

set(binding_languages C)
if(SHOAL_FORTRAN AND NOT fortran_found)
  message(FATAL_ERROR "shoal: SHOAL_FORTRAN needs DLPack, and the Fortran compiler's "
                      "ISO_Fortran_binding.h (set SHOAL_FORTRAN_BINDING_HEADER)")
elseif(SHOAL_FORTRAN)
  list(APPEND binding_languages Fortran)
  # Module files suit one compiler and architecture, so they do not go with the headers.
  set(SHOAL_MODULE_DIR ${CMAKE_INSTALL_LIBDIR}/shoal/modules)
else()
  message(STATUS "shoal: without the Fortran module (install gfortran, or set FC)")
endif()
