set(SHOAL_PEERS_PREFIX "" CACHE PATH
    "A prefix, such as a conda environment, with the Eigen, OpenBLAS and MKL to race against")

include_directories(${PROJECT_SOURCE_DIR})
add_subdirectory(native)

find_package(CLI11 REQUIRED)
add_executable(shoal_race library.cpp main.cpp peers.cpp settings.cpp table.cpp)
target_link_libraries(shoal_race PRIVATE
  shoal::shoal shoal_race_native CLI11::CLI11 fmt::fmt OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
set_source_files_properties(settings.cpp PROPERTIES
  COMPILE_DEFINITIONS RACE_PEERS_PREFIX="${SHOAL_PEERS_PREFIX}")

add_library(shoal_spectral_race_main OBJECT spectral/main.cpp)
target_link_libraries(shoal_spectral_race_main PUBLIC shoal::shoal fmt::fmt OpenMP::OpenMP_CXX)
add_executable(shoal_spectral_race library.cpp peers.cpp settings.cpp table.cpp)
target_link_libraries(shoal_spectral_race PRIVATE
  shoal_spectral_race_main shoal_race_native shoal_race_native_spectral CLI11::CLI11 ${CMAKE_DL_LIBS})
# The linter sees these files once, in shoal_race.
set_target_properties(shoal_spectral_race PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

find_library(SHOAL_XSMM_LIBRARY xsmm HINTS ${SHOAL_PEERS_PREFIX}/lib)
find_path(SHOAL_XSMM_INCLUDE_DIR libxsmm.h HINTS ${SHOAL_PEERS_PREFIX}/include)
if(SHOAL_XSMM_LIBRARY AND SHOAL_XSMM_INCLUDE_DIR)
  target_compile_definitions(shoal_race PRIVATE RACE_HAS_XSMM)
  target_include_directories(shoal_race SYSTEM PRIVATE ${SHOAL_XSMM_INCLUDE_DIR})
  target_link_libraries(shoal_race PRIVATE ${SHOAL_XSMM_LIBRARY} LAPACK::LAPACK)
else()
  message(STATUS "shoal: LIBXSMM was not found, so it is left out of the race")
endif()

add_executable(shoal_blocks blocks.cpp)
target_link_libraries(shoal_blocks PRIVATE shoal::shoal fmt::fmt)

if(TARGET shoal::distributed)
  add_library(shoal_collectives_main OBJECT collectives.cpp)
  target_link_libraries(shoal_collectives_main PUBLIC shoal::distributed fmt::fmt)
  add_executable(shoal_collectives bare_mpi.cpp)
  target_link_libraries(shoal_collectives PRIVATE shoal_collectives_main)
  if(SHOAL_NCCL)  # The race needs the routines that NCCL 2.28 added.
    file(STRINGS ${NCCL_INCLUDE_DIR}/nccl.h has_all_to_all REGEX ncclAlltoAll LIMIT_COUNT 1)
  endif()
  if(has_all_to_all)
    add_executable(shoal_collectives_nccl bare_nccl.cpp)
    target_include_directories(shoal_collectives_nccl SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
    target_link_libraries(shoal_collectives_nccl PRIVATE
      shoal_collectives_main CUDA::cudart ${NCCL_LIBRARY})
  endif()
endif()
add_subdirectory(tensor)
if(TARGET shoal_cli AND TARGET shoal::fortran AND TARGET shoal::kokkos)
  add_subdirectory(survey)
endif()
