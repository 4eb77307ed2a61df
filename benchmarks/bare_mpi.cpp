#include "benchmarks/bare.hpp"

namespace race {

Bare make_bare() {
  return {
      .name = "MPI",
      .transport = shoal::TransportKind::mpi,
      .context = {.threads = 1},
      .scatter =
          [](float* from, float* to, int count) {
            MPI_Scatter(from, count, MPI_FLOAT, to, count, MPI_FLOAT, 0, MPI_COMM_WORLD);
          },
      .gather =
          [](float* from, float* to, int count) {
            MPI_Gather(from, count, MPI_FLOAT, to, count, MPI_FLOAT, 0, MPI_COMM_WORLD);
          },
      .all_gather =
          [](float* from, float* to, int count) {
            MPI_Allgather(from, count, MPI_FLOAT, to, count, MPI_FLOAT, MPI_COMM_WORLD);
          },
      .broadcast = [](float* /*from*/, float* to,
                      int count) { MPI_Bcast(to, count, MPI_FLOAT, 0, MPI_COMM_WORLD); },
      .sum = [](float* from, float* to,
                int count) { MPI_Allreduce(from, to, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); },
      .all_to_all =
          [](float* from, float* to, int count) {
            MPI_Alltoall(from, count, MPI_FLOAT, to, count, MPI_FLOAT, MPI_COMM_WORLD);
          }};
}

}  // namespace race
