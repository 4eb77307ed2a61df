# Settings for every target of shoal's own. None reaches a project that includes it.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;$<$<BOOL:${SHOAL_WERROR}>:-Werror>>")
add_compile_options("$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-std=f2018;-Wall;$<$<BOOL:${SHOAL_WERROR}>:-Werror>>")

# Programs in the other languages must link the sanitizers that the libraries were compiled with.
string(REGEX MATCHALL "-fsanitize=[^ ]+" SHOAL_SANITIZERS "${CMAKE_CXX_FLAGS}")
add_link_options("$<$<LINK_LANGUAGE:C,Fortran>:${SHOAL_SANITIZERS}>")

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  find_program(SHOAL_CCACHE ccache)
  if(SHOAL_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${SHOAL_CCACHE})
    set(CMAKE_CUDA_COMPILER_LAUNCHER ${SHOAL_CCACHE})
  endif()
endif()
