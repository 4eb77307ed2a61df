add_executable(shoal_cli
  arguments.cpp
  bench.cpp
  chunks.cpp
  generate.cpp
  info.cpp
  job.cpp
  main.cpp
  number_types.cpp
  output_files.cpp
  problem.cpp
  report.cpp
  residual.cpp
  run_op.cpp
  temporary_path.cpp
  values.cpp)
set_target_properties(shoal_cli PROPERTIES
  OUTPUT_NAME shoal
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_include_directories(shoal_cli PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(shoal_cli PRIVATE SHOAL_VERSION="${PROJECT_VERSION}")
target_link_libraries(shoal_cli PRIVATE shoal_distributed fmt::fmt CLI11::CLI11)
# Optimising CLI11 would take longer than compiling the rest of the program.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
