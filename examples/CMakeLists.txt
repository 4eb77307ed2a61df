# This folder also builds alone against an installed shoal, as a user's project does.
cmake_minimum_required(VERSION 3.25)
project(shoal_examples LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(shoal 0.1 REQUIRED)
endif()

add_executable(solve_with_status solve_with_status.cpp)
target_link_libraries(solve_with_status PRIVATE shoal::shoal)

if(TARGET shoal::distributed AND TARGET shoal::kokkos)
  add_executable(sharded_inverse sharded_inverse.cpp)
  target_link_libraries(sharded_inverse PRIVATE shoal::distributed shoal::kokkos)
endif()
