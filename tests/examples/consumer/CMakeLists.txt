# A user's project with one program. It fetches shoal from `repository`, or else finds the package.
cmake_minimum_required(VERSION 3.25)
string(REPLACE , ";" languages ${languages})
project(consumer LANGUAGES ${languages})

# Sets `variable` to all that a subproject could change for the targets that follow it.
function(describe_settings variable)
  set(text "")
  foreach(name BUILD_SHARED_LIBS CMAKE_BUILD_TYPE CMAKE_C_FLAGS CMAKE_CXX_FLAGS CMAKE_CXX_STANDARD
               CMAKE_CXX_EXTENSIONS CMAKE_CXX_COMPILER_LAUNCHER CMAKE_Fortran_COMPILER_LOADED
               CMAKE_MODULE_PATH CMAKE_POSITION_INDEPENDENT_CODE CMAKE_PROJECT_VERSION)
    string(APPEND text "${name}=${${name}}\n")
  endforeach()
  foreach(name COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES LINK_OPTIONS)
    get_directory_property(value ${name})
    string(APPEND text "${name}=${value}\n")
  endforeach()
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()

if(repository)
  include(FetchContent)
  describe_settings(before)
  FetchContent_Declare(shoal GIT_REPOSITORY ${repository} GIT_TAG main)
  FetchContent_MakeAvailable(shoal)
  describe_settings(after)
  if(NOT before STREQUAL after)
    message(FATAL_ERROR "shoal has changed its parent's settings from\n${before}to\n${after}")
  endif()
else()
  find_package(shoal 0.1 REQUIRED COMPONENTS ${component})
endif()

add_executable(app ${example})
target_link_libraries(app PRIVATE shoal::${component})
