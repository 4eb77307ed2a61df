set(SHOAL_EIGEN_FIXED_SIZES "2;3;4;5;6;7;8" CACHE STRING
    "Sizes at which Eigen races with fixed-size types. Each above 4 takes over a minute to compile.")
set(SHOAL_EIGEN_ARCH native CACHE STRING "The -march of Eigen and of the copy in the race")

find_package(Eigen3 REQUIRED NO_MODULE HINTS ${SHOAL_PEERS_PREFIX})
link_libraries(Eigen3::Eigen)
add_compile_options(-O3 -march=${SHOAL_EIGEN_ARCH}
  # GCC 12 takes the deliberately undefined vectors in its own AVX-512 header for mistakes.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized> $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>
  # Calls inside this library may then be inlined, as they would be in a program.
  -fno-semantic-interposition -fvisibility-inlines-hidden)
# The larger limit keeps the packing buffers of Eigen's blocked kernels off the heap. The AVX-512
# triangular solver of Eigen 5 still allocates, but Eigen is slower without it.
add_compile_definitions(NDEBUG EIGEN_STACK_ALLOCATION_LIMIT=2097152)

add_library(shoal_race_native SHARED eigen.cpp stream.cpp)
list(JOIN SHOAL_EIGEN_FIXED_SIZES "," fixed_sizes)
target_compile_definitions(shoal_race_native PRIVATE
  RACE_FIXED_SIZES=${fixed_sizes} RACE_EIGEN_VERSION="${Eigen3_VERSION}")
target_link_options(shoal_race_native PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

foreach(scalar double float std::complex<double> std::complex<float>)
  foreach(size ${SHOAL_EIGEN_FIXED_SIZES} Eigen::Dynamic)
    string(MAKE_C_IDENTIFIER "shoal_race_eigen_${scalar}_${size}" instance)
    add_library(${instance} OBJECT eigen_instance.cpp)
    target_compile_definitions(${instance} PRIVATE RACE_SCALAR=${scalar} RACE_SIZE=${size})
    target_sources(shoal_race_native PRIVATE $<TARGET_OBJECTS:${instance}>)
    # One instance is enough for the linter, which would otherwise parse them all.
    if(NOT instance STREQUAL shoal_race_eigen_double_Eigen__Dynamic)
      set_target_properties(${instance} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    endif()
  endforeach()
endforeach()

add_library(shoal_race_native_spectral SHARED)
foreach(scalar double float std::complex<double> std::complex<float>)
  string(MAKE_C_IDENTIFIER "shoal_race_eigen_spectral_${scalar}" instance)
  add_library(${instance} OBJECT eigen_spectral.cpp)
  target_compile_definitions(${instance} PRIVATE
    RACE_SCALAR=${scalar} RACE_FIXED_SIZES=${fixed_sizes})
  target_link_libraries(shoal_race_native_spectral PRIVATE ${instance})
  if(NOT scalar STREQUAL double)
    set_target_properties(${instance} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
endforeach()
target_link_options(shoal_race_native_spectral PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
