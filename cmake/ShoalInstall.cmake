# Installs the headers, libraries and program, and a package that works wherever it is moved.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/shoal)

# Installs a target that finds shoal's libraries relative to `directory`, its place in the prefix,
# and other libraries where the build found them.
function(shoal_install target directory)
  file(RELATIVE_PATH to_libraries ${directory} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${to_libraries}")
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} ${ARGN})
endfunction()

# Each library has its own export file, so that a user of the core needs no MPI.
function(shoal_install_library target name)
  # Before 1.0, any minor version may change the ABI.
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  shoal_install(${target} ${CMAKE_INSTALL_FULL_LIBDIR}
    EXPORT ${target}-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${target}-targets NAMESPACE shoal:: DESTINATION ${package_dir})
endfunction()

install(DIRECTORY include/shoal TYPE INCLUDE)
shoal_install_library(shoal shoal)
if(TARGET shoal_distributed)
  shoal_install_library(shoal_distributed distributed)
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
