target_sources(shoal PRIVATE
  inverse.cpp
  matmul.cpp
  solve.cpp)
