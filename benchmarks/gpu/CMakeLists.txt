add_executable(shoal_gpu_race main.cpp ../settings.cpp ../table.cpp)
target_include_directories(shoal_gpu_race PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(shoal_gpu_race PRIVATE RACE_PEERS_PREFIX="")
target_link_libraries(shoal_gpu_race PRIVATE shoal::shoal CLI11::CLI11 fmt::fmt)
shoal_link_cuda(shoal_gpu_race CUDA::cublas CUDA::cusolver)

# So that the benchmark is known to work before it meets a GPU. Its times mean nothing here.
if(SHOAL_BUILD_TESTS)
  shoal_add_simulated(shoal_gpu_race)
  add_test(NAME simulated.race COMMAND shoal_gpu_race_simulated --mib 0.01 --repeats 1 --sizes 3,33,256
                                       --dtypes f32,c128)
  set_tests_properties(simulated.race PROPERTIES LABELS simulated FAIL_REGULAR_EXPRESSION " wrong")
endif()
