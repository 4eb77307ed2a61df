# pkg-config files, made from the targets' link lists. MPI is left to its compiler wrappers.

# Appends to `requires` and `libs` what it takes to link these items.
function(shoal_resolve_links)
  foreach(item IN LISTS ARGN)
    if(item MATCHES "^shoal")
      string(REPLACE _ - item ${item})
      list(APPEND requires "${item} = ${PROJECT_VERSION}")
    elseif(item MATCHES "^MPI::|^::@|^\\$<|^$")
      continue()
    elseif(TARGET ${item})
      get_target_property(type ${item} TYPE)
      if(NOT type STREQUAL INTERFACE_LIBRARY)
        list(APPEND libs "$<TARGET_LINKER_FILE:${item}>" "-Wl,-rpath,$<TARGET_LINKER_FILE_DIR:${item}>")
      endif()
      get_property(further TARGET ${item} PROPERTY INTERFACE_LINK_LIBRARIES)
      shoal_resolve_links(${further})
    elseif(IS_ABSOLUTE ${item})
      cmake_path(GET item PARENT_PATH directory)
      list(APPEND libs ${item} -Wl,-rpath,${directory})
    elseif(item MATCHES "^-")
      list(APPEND libs ${item})
    else()
      list(APPEND libs -l${item})
    endif()
  endforeach()
  return(PROPAGATE requires libs)
endfunction()

function(shoal_install_pkg_config target)
  set(requires "")
  set(libs "")
  get_property(items TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
  # A static library is the only form installed, so its own needs are not kept for --static.
  if(NOT BUILD_SHARED_LIBS)
    get_property(items TARGET ${target} PROPERTY LINK_LIBRARIES)
    if(target STREQUAL shoal)
      list(APPEND items ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
      list(REMOVE_ITEM items c gcc gcc_s)
    endif()
  endif()
  shoal_resolve_links(${items})
  list(JOIN requires ", " requires)
  list(JOIN libs " " libs)

  set(cflags "-I\${includedir}")
  if(target STREQUAL shoal_c)
    get_property(dlpack_dirs TARGET dlpack::dlpack PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
    list(REMOVE_ITEM dlpack_dirs ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
    foreach(directory IN LISTS dlpack_dirs)
      string(APPEND cflags " -I${directory}")
    endforeach()
  elseif(target MATCHES fortran)
    set(cflags "-I\${libdir}/shoal/modules")
  endif()

  string(REPLACE _ - name ${target})
  file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  file(GENERATE OUTPUT package/${name}.pc CONTENT "libdir=\${pcfiledir}/..
includedir=\${libdir}/${to_headers}

Name: ${name}
Description: ${PROJECT_DESCRIPTION}
Version: ${PROJECT_VERSION}
Requires: ${requires}
Cflags: ${cflags}
Libs: -L\${libdir} -l${target} ${libs}
")
  install(FILES ${PROJECT_BINARY_DIR}/package/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
