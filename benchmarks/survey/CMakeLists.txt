add_library(shoal_survey_fortran STATIC apply.f90)
set_target_properties(shoal_survey_fortran PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(shoal_survey_fortran PRIVATE shoal::fortran)

# The program's own code makes the operands and checks the results.
add_executable(shoal_survey in_bindings.cpp in_cpp.cpp in_files.cpp main.cpp workload.cpp
  "$<FILTER:$<TARGET_OBJECTS:shoal_cli>,INCLUDE,/(difference|.*equations|plain_matrix|residual|trial)\\.cpp>")
add_dependencies(shoal_survey shoal_cli)
target_compile_definitions(shoal_survey PRIVATE SURVEY_PROGRAM="$<TARGET_FILE:shoal_cli>")
target_include_directories(shoal_survey SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/bindings/fortran/descriptors)
target_link_libraries(shoal_survey PRIVATE
  shoal::c shoal::distributed shoal::kokkos shoal_survey_fortran CLI11::CLI11 fmt::fmt OpenMP::OpenMP_CXX)
# Optimising CLI11 would take longer than compiling the rest.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
