// Each rank fills a Kokkos view with its own matrices, and shoal inverts them all as one batch.
// Run it with `mpirun -n 3 sharded_inverse`.

#include <mpi.h>

#include <Kokkos_Core.hpp>
#include <cstdio>
#include <shoal/distributed.hpp>
#include <shoal/kokkos.hpp>

// Returns the number of elements of this rank's products X A that are not the identity's.
int invert(int rank) {
  const int n = 8;
  const int my_count = 1000 + 10 * rank;  // Counts may differ by rank.
  const Kokkos::MDRangePolicy<Kokkos::Rank<3>> elements({0, 0, 0}, {my_count, n, n});
  const Kokkos::View<double***> a("a", my_count, n, n);
  Kokkos::parallel_for(
      elements, KOKKOS_LAMBDA(int m, int i, int j) {
        a(m, i, j) = (i == j ? n + rank : 0) + 1.0 / (1 + m + i + 2 * j);
      });

  shoal::Context ctx = shoal::context_for(Kokkos::DefaultExecutionSpace{});
  shoal::Communicator comm(ctx, MPI_COMM_WORLD);
  const shoal::Sharded all = shoal::Sharded::from_local(comm, a);  // No copy.
  const shoal::Sharded inv = shoal::inverse(all);
  const auto x = shoal::as_view<double***>(inv.local());  // A Kokkos view again.
  const shoal::Tensor whole = shoal::gather(inv, /*root=*/0);
  if (rank == 0) std::printf("inverted %s\n", shoal::to_string(whole.shape()).c_str());

  int wrong = 0;
  Kokkos::parallel_reduce(
      elements,
      KOKKOS_LAMBDA(int m, int i, int j, int& count) {
        double error = i == j ? -1 : 0;
        for (int k = 0; k < n; ++k) error += x(m, i, k) * a(m, k, j);
        count += -1e-14 < error && error < 1e-14 ? 0 : 1;
      },
      wrong);
  return wrong;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Kokkos::initialize(argc, argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int wrong = invert(rank);
  std::printf("rank %d: %d wrong elements\n", rank, wrong);
  Kokkos::finalize();
  MPI_Finalize();
  return wrong == 0 ? 0 : 1;
}
