# Each language has one library without MPI, and one that adds the collectives.

# add_binding(<name> <source>... USES <library>...): shoal::<name>. Users of a shared one need
# neither C++ nor the packages of the libraries that it uses.
function(add_binding name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES")
  add_library(shoal_${name} ${arg_UNPARSED_ARGUMENTS})
  add_library(shoal::${name} ALIAS shoal_${name})
  target_include_directories(shoal_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                           PRIVATE ${PROJECT_SOURCE_DIR})
  if(BUILD_SHARED_LIBS)
    list(TRANSFORM arg_USES REPLACE ".+" "$<BUILD_INTERFACE:\\0>")
  endif()
  target_link_libraries(shoal_${name} PRIVATE ${arg_USES})
endfunction()

add_binding(c c/context.cpp c/ops.cpp c/tensors.cpp USES shoal fmt::fmt)
target_link_libraries(shoal_c PUBLIC dlpack::dlpack)
if(TARGET shoal_distributed AND MPI_C_FOUND)
  add_binding(c_distributed c/distributed.cpp USES shoal_distributed fmt::fmt)
  target_link_libraries(shoal_c_distributed PUBLIC shoal_c MPI::MPI_C)
endif()

if(SHOAL_FORTRAN)
  add_subdirectory(fortran)
endif()
