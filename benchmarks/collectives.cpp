// Races each collective against the bare call that moves the same bytes, and ops that move data
// against their steps taken one after the other. Run it under mpirun.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "benchmarks/bare.hpp"

namespace {

using namespace shoal;
using Call = std::function<void()>;
using Index = std::int64_t;

/// The slowest rank's mean time.
double seconds_per_call(Context& ctx, const Call& call, int calls) {
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  for (int i = 0; i < calls; ++i) call();
  ctx.synchronize();
  double seconds = (MPI_Wtime() - start) / calls;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds;
}

/// Prints the first contestant's time, and the others' speeds as fractions of its speed. They take
/// turns, so that a drifting machine treats them alike.
void run_race(const Communicator& comm, std::string_view name, int mebibytes,
              const std::vector<Call>& contestants) {
  constexpr int kRounds = 9;
  std::vector<double> best(contestants.size(), HUGE_VAL);
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t i = 0; i < contestants.size(); ++i) {
      const int calls = std::max(1, 32 / mebibytes);
      best[i] = std::min(best[i], seconds_per_call(comm.context(), contestants[i], calls));
    }
  }
  if (comm.rank() != 0) return;
  fmt::print("| {} | {} | {:.0f} |", name, mebibytes, 1e6 * best[0]);
  for (std::size_t i = 1; i < best.size(); ++i) fmt::print(" {:.2f} |", best[0] / best[i]);
  fmt::print("\n");
}

Tensor zeros(Context& ctx, const Shape& shape) {
  Tensor tensor(ctx, DType::float32, shape);
  fill(ctx, tensor, 0);
  return tensor;
}

void race_collectives(const Communicator& comm, const race::Bare& bare, int mebibytes) {
  const int each = (mebibytes << 18) / comm.size();
  const int count = each * comm.size();
  const Tensor part = zeros(comm.context(), {count});
  const Tensor other = zeros(comm.context(), {count});
  const Sharded parts = Sharded::from_local(comm, part);
  const Sharded copies = Sharded::replicated(comm, part);
  const Tensor whole = zeros(comm.context(), parts.shape());
  const Sharded rows = Sharded::from_local(comm, part.view().reshape({1, count}), 0);
  const Sharded columns = Sharded::from_local(comm, other.view().reshape({comm.size(), each}), 1);
  const auto bare_call = [](const race::Bare::Call& call, const Tensor& from, const Tensor& to,
                            int length) {
    return [=] { call(from.data_as<float>(), to.data_as<float>(), length); };
  };

  run_race(comm, "scatter", mebibytes,
           {bare_call(bare.scatter, whole, part, count), [&] { scatter(whole, parts, 0); },
            [&] { scatter(comm, whole, 0); }});
  run_race(comm, "gather", mebibytes,
           {bare_call(bare.gather, part, whole, count), [&] { gather(parts, whole, 0); },
            [&] { gather(parts, 0); }});
  run_race(comm, "all_gather", mebibytes,
           {bare_call(bare.all_gather, part, whole, count), [&] { all_gather(parts, whole); },
            [&] { all_gather(parts); }});
  run_race(comm, "broadcast", mebibytes,
           {bare_call(bare.broadcast, part, part, count), [&] { broadcast(copies, 0); },
            [&] { broadcast(comm, part, 0); }});
  run_race(comm, "all_reduce", mebibytes,
           {bare_call(bare.sum, part, other, count), [&] { all_reduce(comm, part, other); },
            [&] { all_reduce(comm, part); }});
  run_race(comm, "reshard", mebibytes,
           {bare_call(bare.all_to_all, part, other, each), [&] { reshard(rows, columns); },
            [&] { reshard(rows, columns.distribution()); }});
}

/// Random n by n matrices, the same on every rank.
Tensor matrices(Context& ctx, Index count, Index n) {
  Context host;
  const Tensor values(host, DType::float64, Shape{count, n, n});
  random_uniform(host, values, {.seed = 1});
  Tensor tensor(ctx, DType::float64, values.shape());
  copy(ctx, values, tensor);
  return tensor;
}

void race_ops(const Communicator& comm, Index n) {
  constexpr int kMebibytes = 64;
  Context& ctx = comm.context();
  const Index count = (Index{kMebibytes} << 17) / (n * n);
  const Sharded a = Sharded::from_local(comm, matrices(ctx, count, n));
  const Sharded x = Sharded::from_local(comm, matrices(ctx, count, n));
  const Sharded by_rows = reshard(a, Distribution::balanced(1, n, comm.size()));
  const auto alone = [&] {
    if (comm.rank() == 0) inverse(ctx, a.local(), x.local());
  };
  run_race(comm, fmt::format("inverse, n = {}, against one rank alone with one part", n),
           kMebibytes, {alone, [&] { inverse(a, x); }});
  run_race(comm, fmt::format("inverse, n = {}, split by rows, against reshard and then inverse", n),
           kMebibytes,
           {[&] { inverse(reshard(by_rows, x.distribution()), x); }, [&] { inverse(by_rows, x); }});
}

void race_all() {
  const race::Bare bare = race::make_bare();
  Context ctx(bare.context);
  const Communicator comm(ctx, MPI_COMM_WORLD, {.transport = bare.transport});
  if (comm.rank() == 0) {
    fmt::print(
        "Speed as a fraction of {0}'s, on {1} ranks.\n\n"
        "| Collective | MiB per rank | {0}, us | Output given | Allocating |\n"
        "|---|---|---|---|---|\n",
        bare.name, comm.size());
  }
  for (const int mebibytes : {1, 4, 16, 64}) race_collectives(comm, bare, mebibytes);
  if (comm.rank() == 0) {
    fmt::print("\n| Op | MiB per rank | The other way, us | Speed |\n|---|---|---|---|\n");
  }
  for (const Index n : {4, 22, 54}) race_ops(comm, n);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  race_all();
  MPI_Finalize();
}
