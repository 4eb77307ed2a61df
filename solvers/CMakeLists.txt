target_sources(shoal PRIVATE
  inverse.cpp
  matmul.cpp
  solve.cpp
  cpu/equilibrated.cpp
  cpu/inverse.cpp
  cpu/matmul.cpp
  cpu/singularity.cpp
  cpu/solve.cpp
  cpu/tile_solver.cpp)
