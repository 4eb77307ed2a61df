# The steps of the Package tests. Each is a function, and works in a new folder of its name.

cmake_minimum_required(VERSION 3.25)
set(settings ${CMAKE_CURRENT_BINARY_DIR}/settings.cmake)
set(prefix ${CMAKE_CURRENT_BINARY_DIR}/install/prefix)
set(here ${CMAKE_CURRENT_BINARY_DIR}/${step})
include(${settings})

function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${here} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Builds one example in a project that has only these languages, and runs it.
function(consume example component languages)
  run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/consumer -B build -G ${generator} -C ${settings}
      -Dexample=${source}/examples/${example} -Dcomponent=${component} -Dlanguages=${languages}
      ${ARGN})
  run(${CMAKE_COMMAND} --build build --parallel 2)
  run(${here}/build/app)
endfunction()

# Installs the build, moves the prefix, and builds the C++ examples against it.
function(step_install)
  run(${CMAKE_COMMAND} --install ${build} --prefix ${prefix}-before-move)
  file(RENAME ${prefix}-before-move ${prefix})
  run(${CMAKE_COMMAND} -S ${source}/examples -B examples -G ${generator} -C ${settings}
      -Dshoal_ROOT=${prefix})
  if(kokkos)
    set(with_kokkos sharded_inverse)
  endif()
  run(${CMAKE_COMMAND} --build examples --target solve_with_status ${with_kokkos})
endfunction()

function(step_c_only)
  consume(solve_in_c.c c C -Dshoal_ROOT=${prefix} -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON)
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${here}/build/app RESOLVED_DEPENDENCIES_VAR loaded
       UNRESOLVED_DEPENDENCIES_VAR unresolved CONFLICTING_DEPENDENCIES_PREFIX conflicts)
  string(REGEX MATCH "^[0-9]+\\.[0-9]+" abi ${version})
  if("${loaded};${unresolved}" MATCHES "libmpi" OR (shared AND NOT loaded MATCHES "libshoal_c.so.${abi}"))
    message(FATAL_ERROR "A C program must load a versioned shoal and no MPI, but loads ${loaded}")
  endif()
endfunction()

function(step_fortran_only)
  consume(robertson.f90 fortran_distributed Fortran -Dshoal_ROOT=${prefix})
endfunction()

# Builds a program in each language against the unpacked archive, without CMake.
function(step_archive)
  run(${CMAKE_CPACK_COMMAND} --config ${build}/CPackConfig.cmake -B ${here})
  file(GLOB archive ${here}/shoal-${version}-*.tar.gz)
  file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${here}/unpacked)
  file(GLOB libraries ${here}/unpacked/*/${libdir})
  set(ENV{PKG_CONFIG_PATH} ${libraries}/pkgconfig)
  separate_arguments(link_flags UNIX_COMMAND "${CMAKE_EXE_LINKER_FLAGS}")
  macro(compile_and_run example package)
    execute_process(COMMAND ${pkg_config} --cflags --libs "${package} = ${version}"
                    OUTPUT_VARIABLE flags COMMAND_ERROR_IS_FATAL ANY)
    separate_arguments(flags UNIX_COMMAND "${flags}")
    run(${ARGN} ${source}/examples/${example} ${flags} ${link_flags} -Wl,-rpath,${libraries} -o app)
    run(${here}/app)
  endmacro()
  compile_and_run(solve_in_c.c shoal-c ${CMAKE_C_COMPILER} -std=c99 -pedantic -Wall -Wextra -Werror)
  compile_and_run(solve_with_status.cpp shoal ${CMAKE_CXX_COMPILER} -std=c++20)
  compile_and_run(robertson.f90 shoal-fortran-distributed ${MPI_Fortran_COMPILER})
endfunction()

# Commits the sources as they now are to a new repository, and builds them inside another project.
function(step_fetch)
  foreach(part CMakeLists.txt bindings cmake include runtime solvers src)
    file(COPY ${source}/${part} DESTINATION ${here}/repository)
  endforeach()
  set(in_repository ${git} -C repository -c user.name=test -c user.email=test@localhost)
  run(${in_repository} init --quiet --initial-branch=main)
  run(${in_repository} add .)
  run(${in_repository} commit --quiet --no-gpg-sign --no-verify --message=Sources)

  # ccache knows files by their paths, so the clone's are replaced by those of the identical files
  # that this build has compiled, and the compiler runs in this build's folder.
  if(ccache)
    set(launcher -DCMAKE_CXX_COMPILER_LAUNCHER=${here}/launch)
    configure_file(${CMAKE_CURRENT_LIST_DIR}/consumer/launch.in ${here}/launch @ONLY)
  endif()
  consume(solve_in_c.c c C,CXX -Drepository=file://${here}/repository ${launcher} -DSHOAL_CUDA=OFF
          -DSHOAL_WERROR=${werror} -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON)
  run(${CMAKE_COMMAND} --install build --prefix ${here}/prefix)
  if(EXISTS ${here}/prefix OR EXISTS ${here}/build/CPackConfig.cmake)
    message(FATAL_ERROR "shoal has added to what its parent installs or packs")
  endif()
endfunction()

file(REMOVE_RECURSE ${here})
file(MAKE_DIRECTORY ${here})
cmake_language(CALL step_${step})
