add_library(shoal_call_cost_fortran STATIC calls.f90)
set_target_properties(shoal_call_cost_fortran PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(shoal_call_cost_fortran PRIVATE shoal::fortran)

add_executable(shoal_call_cost main.cpp)
target_link_libraries(shoal_call_cost PRIVATE shoal::shoal shoal::c shoal_call_cost_fortran)
