// Races each collective against the bare MPI call that moves the same bytes. Run it under mpirun.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string_view>
#include <vector>

#include "shoal/distributed.hpp"

namespace {

using Call = std::function<void()>;

/// The slowest rank's mean time.
double seconds_per_call(const Call& call, int calls) {
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  for (int i = 0; i < calls; ++i) call();
  double seconds = (MPI_Wtime() - start) / calls;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds;
}

/// The contestants take turns, so that a drifting machine treats them alike.
void race(const shoal::Communicator& comm, std::string_view name, int bytes,
          const std::vector<Call>& contestants) {
  constexpr int kRounds = 9;
  const int calls = std::max(1, (32 << 20) / bytes);
  std::vector<double> best(contestants.size(), HUGE_VAL);
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t i = 0; i < contestants.size(); ++i) {
      best[i] = std::min(best[i], seconds_per_call(contestants[i], calls));
    }
  }
  if (comm.rank() != 0) return;
  fmt::print("| {} | {} | {:.0f} | {:.2f} | {:.2f} |\n", name, bytes >> 20, 1e6 * best[0],
             best[0] / best[1], best[0] / best[2]);
}

void race_all(const shoal::Communicator& comm, int bytes) {
  const shoal::Tensor part(comm.context(), shoal::DType::uint8, shoal::Shape{bytes});
  const shoal::Sharded parts = shoal::Sharded::from_local(comm, part);
  const shoal::Sharded copies = shoal::Sharded::replicated(comm, part);
  const shoal::Tensor whole(comm.context(), shoal::DType::uint8, parts.shape());
  void* const own = std::memset(part.view().data(), 1, part.count());
  void* const all = std::memset(whole.view().data(), 2, whole.count());
  MPI_Comm world = MPI_COMM_WORLD;

  race(comm, "scatter", bytes,
       {[&] { MPI_Scatter(all, bytes, MPI_BYTE, own, bytes, MPI_BYTE, 0, world); },
        [&] { scatter(whole, parts, 0); }, [&] { scatter(comm, whole, 0); }});
  race(comm, "gather", bytes,
       {[&] { MPI_Gather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, 0, world); },
        [&] { gather(parts, whole, 0); }, [&] { gather(parts, 0); }});
  race(comm, "all_gather", bytes,
       {[&] { MPI_Allgather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, world); },
        [&] { all_gather(parts, whole); }, [&] { all_gather(parts); }});
  race(comm, "broadcast", bytes,
       {[&] { MPI_Bcast(own, bytes, MPI_BYTE, 0, world); }, [&] { broadcast(copies, 0); },
        [&] { broadcast(comm, part, 0); }});
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  shoal::Context ctx({.threads = 1});
  const shoal::Communicator comm(ctx, MPI_COMM_WORLD);
  if (comm.rank() == 0) {
    fmt::print(
        "Speed as a fraction of MPI's, on {} ranks.\n\n"
        "| Collective | MiB per rank | MPI, us | Output given | Allocating |\n"
        "|---|---|---|---|---|\n",
        comm.size());
  }
  for (const int mebibytes : {1, 4, 16, 64}) race_all(comm, mebibytes << 20);
  MPI_Finalize();
}
