# One subroutine for each line of named_ops.h.
set(named_ops ${PROJECT_SOURCE_DIR}/include/shoal/named_ops.h)
set_property(DIRECTORY PROPERTY CMAKE_CONFIGURE_DEPENDS ${named_ops} named_op.inc.in)
file(STRINGS ${named_ops} lines REGEX "^SHOAL_")
file(READ named_op.inc.in template)
set(subroutines "")
set(names "")
foreach(line IN LISTS lines)
  string(REGEX MATCH "^SHOAL_([A-Z]+)\\(([a-z0-9_]+), \\(([^)]+)\\), \\(([^)]+)\\)\\)(.*optional: (.+))?"
         _ "${line}")
  set(name ${CMAKE_MATCH_2})
  set(inputs ${CMAKE_MATCH_3})
  set(outputs ${CMAKE_MATCH_4})
  foreach(part optional status pass_status)
    set(${part} "")
  endforeach()
  if(CMAKE_MATCH_6)
    set(optional ", ${CMAKE_MATCH_6}")
  endif()
  if(CMAKE_MATCH_1 STREQUAL "SOLVER")
    set(status ", status")
    set(pass_status ", status=status")
  endif()
  string(CONFIGURE "${template}" subroutine @ONLY)
  string(APPEND subroutines "${subroutine}")
  string(APPEND names "  public :: shoal_${name}\n")
endforeach()
file(CONFIGURE OUTPUT public_ops.inc CONTENT "${names}" @ONLY)
file(CONFIGURE OUTPUT named_ops.inc CONTENT "${subroutines}" @ONLY)

# The descriptors' layout is the Fortran compiler's. The header is taken alone, since its neighbours
# would hide the C++ compiler's own.
configure_file(${SHOAL_FORTRAN_BINDING_HEADER} descriptors/ISO_Fortran_binding.h COPYONLY)

set(CMAKE_Fortran_MODULE_DIRECTORY ${PROJECT_BINARY_DIR}/modules)

# add_fortran_binding(<name> <source>... GLUE <C++ source>... USES <library>...). The glue is a target
# of its own because clang-tidy must see its compile commands, and cannot read Fortran's.
function(add_fortran_binding name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "GLUE;USES")
  add_library(shoal_${name}_glue OBJECT ${arg_GLUE})
  target_include_directories(shoal_${name}_glue PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(shoal_${name}_glue SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/descriptors)
  target_link_libraries(shoal_${name}_glue PRIVATE ${arg_USES})
  add_binding(${name} ${arg_UNPARSED_ARGUMENTS} $<TARGET_OBJECTS:shoal_${name}_glue> USES ${arg_USES})
  set_target_properties(shoal_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(shoal_${name} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_Fortran_MODULE_DIRECTORY}> $<INSTALL_INTERFACE:${SHOAL_MODULE_DIR}>)
endfunction()

add_fortran_binding(fortran shoal_base.f90 shoal.f90
  GLUE arrays.cpp context.cpp USES shoal_c shoal fmt::fmt)
if(TARGET shoal_c_distributed AND MPI_Fortran_HAVE_F08_MODULE)
  add_fortran_binding(fortran_distributed shoal_distributed.f90
    GLUE distributed.cpp USES shoal_c_distributed shoal_distributed fmt::fmt)
  target_link_libraries(shoal_fortran_distributed PUBLIC shoal_fortran MPI::MPI_Fortran)
elseif(TARGET shoal_c_distributed)
  message(NOTICE "shoal: this MPI has no mpi_f08 for ${CMAKE_Fortran_COMPILER}, so "
                 "shoal::fortran_distributed is left out")
endif()
