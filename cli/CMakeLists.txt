foreach(package nlohmann_json tomlplusplus)
  find_package(${package} QUIET GLOBAL)
  if(NOT ${package}_FOUND)
    message(NOTICE "shoal: ${package} was not found, so the shoal program is left out (install "
                   "nlohmann-json3-dev and libtomlplusplus-dev, or set ${package}_ROOT)")
    return()
  endif()
endforeach()

add_executable(shoal_cli
  arguments.cpp
  bench.cpp
  block_sizes.cpp
  blocks.cpp
  chunks.cpp
  difference.cpp
  equations.cpp
  generate.cpp
  info.cpp
  job.cpp
  lanes.cpp
  launch.cpp
  main.cpp
  node_memory.cpp
  number_types.cpp
  op_slot.cpp
  output_files.cpp
  output_paths.cpp
  plain_matrix.cpp
  problem.cpp
  progress.cpp
  ranges.cpp
  record.cpp
  reduction.cpp
  report.cpp
  residual.cpp
  run_op.cpp
  script/footprint.cpp
  script/held_job.cpp
  script/pipeline.cpp
  script/read_script.cpp
  script/run_script.cpp
  script/schedule.cpp
  script/script.cpp
  script/streamed_job.cpp
  selftest.cpp
  selftest_collectives.cpp
  shape_help.cpp
  signals.cpp
  spectral_equations.cpp
  staging.cpp
  stream.cpp
  summary.cpp
  trial.cpp
  values.cpp
  workload.cpp
  write_rule.cpp)
set_target_properties(shoal_cli PROPERTIES
  OUTPUT_NAME shoal
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_include_directories(shoal_cli PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(shoal_cli PRIVATE SHOAL_VERSION="${PROJECT_VERSION}")
target_link_libraries(shoal_cli PRIVATE shoal_distributed fmt::fmt OpenMP::OpenMP_CXX CLI11::CLI11
                                        nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
# Optimising these libraries would take longer than compiling the rest of the program.
set_source_files_properties(arguments.cpp record.cpp script/read_script.cpp summary.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)
