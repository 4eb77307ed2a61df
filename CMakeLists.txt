cmake_minimum_required(VERSION 3.25)
project(shoal VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Distributed batched linear algebra")

option(SHOAL_BUILD_TESTS "Build the tests" OFF)
option(SHOAL_WERROR "Treat compiler warnings as errors" OFF)
option(BUILD_SHARED_LIBS "Build shared libraries" ON)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${SHOAL_WERROR}>:-Werror>)

find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(LAPACK REQUIRED)

add_library(shoal)
add_library(shoal::shoal ALIAS shoal)
target_compile_features(shoal PUBLIC cxx_std_20)
target_include_directories(shoal PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                 PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(shoal PRIVATE fmt::fmt hwy::hwy OpenMP::OpenMP_CXX LAPACK::LAPACK)

add_subdirectory(src)
add_subdirectory(solvers)
add_subdirectory(runtime)

if(SHOAL_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
