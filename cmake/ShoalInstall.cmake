# Installs the headers, libraries and program, and packages that work wherever they are moved.

# Each library has its own export file and pkg-config file, so that a user of one needs no others.
set(libraries "")
foreach(target shoal shoal_distributed shoal_c shoal_c_distributed shoal_fortran
               shoal_fortran_distributed)
  if(TARGET ${target})
    list(APPEND libraries ${target})
    string(REGEX REPLACE "^shoal_" "" name ${target})
    # Before 1.0, any minor version may change the ABI.
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} VERSION ${PROJECT_VERSION}
      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  endif()
endforeach()
if(NOT SHOAL_INSTALL)
  return()
endif()

include(CMakePackageConfigHelpers)
include(ShoalPkgConfig)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/shoal)

# Installs a target that finds shoal's libraries relative to `directory`, its place in the prefix,
# and other libraries where the build found them.
function(shoal_install target directory)
  file(RELATIVE_PATH to_libraries ${directory} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${to_libraries}")
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} ${ARGN})
endfunction()

install(DIRECTORY include/shoal TYPE INCLUDE)
foreach(target IN LISTS libraries)
  shoal_install(${target} ${CMAKE_INSTALL_FULL_LIBDIR}
    EXPORT ${target}-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${target}-targets NAMESPACE shoal:: DESTINATION ${package_dir})
  shoal_install_pkg_config(${target})
endforeach()
if(TARGET shoal_fortran)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/modules/ DESTINATION ${SHOAL_MODULE_DIR})
endif()
if(TARGET shoal_cli)
  shoal_install(shoal_cli ${CMAKE_INSTALL_FULL_BINDIR})
endif()

configure_file(cmake/shoalConfig.cmake.in package/shoalConfig.cmake @ONLY)
write_basic_package_version_file(package/shoalConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/shoalConfig.cmake
              ${PROJECT_BINARY_DIR}/package/shoalConfigVersion.cmake
              cmake/ShoalKokkos.cmake cmake/ShoalLapack.cmake
        DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  if(SHOAL_CUDA)
    string(APPEND CPACK_SYSTEM_NAME -cuda${CUDAToolkit_VERSION_MAJOR})
  endif()
  set(CPACK_SOURCE_IGNORE_FILES /\\.git ${PROJECT_SOURCE_DIR}/build/ ${PROJECT_BINARY_DIR}/)
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
