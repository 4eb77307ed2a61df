add_library(shoal_distributed
  agreement.cpp
  apply.cpp
  checks.cpp
  collectives.cpp
  communicator.cpp
  distribution.cpp
  exchange.cpp
  mpi_transport.cpp
  ops.cpp
  placement.cpp
  plan.cpp
  sharded.cpp)
add_library(shoal::distributed ALIAS shoal_distributed)
target_include_directories(shoal_distributed PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(shoal_distributed PUBLIC shoal MPI::MPI_CXX PRIVATE fmt::fmt)
