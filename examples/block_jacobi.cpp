// Conjugate gradients on a chain of cells that have from 1 to 9 unknowns each, preconditioned with
// the inverses of the cells' dense blocks. Run it with `mpirun -n 3 block_jacobi`.

#include <mpi.h>

#include <cmath>
#include <cstdio>
#include <shoal/distributed.hpp>
#include <span>
#include <vector>

namespace {

using namespace shoal;
using Index = std::int64_t;

constexpr int kCells = 3000;
constexpr double kLink = -0.4;  // Between a cell's last unknown and the next cell's first.

/// This rank's cells. Every rank must have some.
struct Chain {
  BlockPlan plan;
  Sharded blocks;

  void multiply(const Sharded& x, const Sharded& y) const {
    matvec(plan, blocks, x, y);
    const double* const in = x.local().data_as<double>();
    auto* const out = y.local().data_as<double>();
    for (Index cell = 1; cell < plan.count(); ++cell) {
      const Index first = plan.vector_offset(cell);
      out[first] += kLink * in[first - 1];
      out[first - 1] += kLink * in[first];
    }
    const Communicator& comm = x.communicator();
    const auto link_ranks = [&](Index end, int neighbour) {
      if (neighbour < 0 || neighbour == comm.size()) return;
      double value = in[end];
      MPI_Sendrecv_replace(&value, 1, MPI_DOUBLE, neighbour, 0, neighbour, 0, MPI_COMM_WORLD,
                           MPI_STATUS_IGNORE);
      out[end] += kLink * value;
    };
    link_ranks(0, comm.rank() - 1);
    link_ranks(plan.vector_elements() - 1, comm.rank() + 1);
  }
};

/// Blocks are the identity plus a Hilbert matrix times up to a million, which would stall the plain
/// method. With their inverses the condition number is under 9.
Chain make_chain(const Communicator& comm, std::span<const Index> all, const BlockShares& shares) {
  const Index first = shares.blocks.first(comm.rank());
  const auto sizes = all.subspan(first, shares.blocks.count(comm.rank()));
  const Sharded blocks =
      Sharded::allocate(comm, DType::float64, {shares.matrices.extent()}, shares.matrices);
  auto* element = blocks.local().data_as<double>();
  for (Index cell = 0; cell < std::ssize(sizes); ++cell) {
    const double stiffness = std::pow(10.0, (first + cell) % 7);
    for (int i = 0; i < sizes[cell]; ++i) {
      for (int j = 0; j < sizes[cell]; ++j) *element++ = (i == j ? 1 : 0) + stiffness / (1 + i + j);
    }
  }
  return {BlockPlan(comm.context(), sizes), blocks};
}

double dot(const Sharded& a, const Sharded& b) {
  return sum(multiply(a, b)).local().at<double>({});
}

bool solve_chain(const Communicator& comm) {
  std::vector<Index> sizes(kCells);
  for (int cell = 0; cell < kCells; ++cell) sizes[cell] = 1 + cell * 5 % 9;
  const BlockShares shares = share_blocks(sizes, comm.size());
  const Chain chain = make_chain(comm, sizes, shares);
  const Sharded inverses =
      Sharded::allocate(comm, DType::float64, chain.blocks.shape(), shares.matrices);
  inverse(chain.plan, chain.blocks, inverses);

  const auto filled = [&](double value) {
    Sharded all =
        Sharded::allocate(comm, DType::float64, {shares.vectors.extent()}, shares.vectors);
    fill(comm.context(), all.local(), value);
    return all;
  };
  const Sharded known = filled(0);
  arange(comm.context(), known.local(), shares.vectors.first(comm.rank()));
  remainder(known, 11.0, known);

  const Sharded x = filled(0);
  const Sharded residual = filled(0);
  const Sharded direction = filled(0);
  const Sharded work = filled(0);
  chain.multiply(known, residual);
  double previous = 1;
  int iterations = 0;
  for (; iterations < 100; ++iterations) {
    matvec(chain.plan, inverses, residual, work);
    const double size = dot(residual, work);
    if (size < 1e-18) break;
    add(work, multiply(direction, size / previous), direction);
    chain.multiply(direction, work);
    const double step = size / dot(direction, work);
    add(x, multiply(direction, step), x);
    subtract(residual, multiply(work, step), residual);
    previous = size;
  }

  const Sharded difference = subtract(x, known);
  const double error = std::sqrt(dot(difference, difference) / dot(known, known));
  if (comm.rank() == 0) std::printf("%d iterations, relative error %.1e\n", iterations, error);
  return iterations < 60 && error < 1e-8;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Context ctx;
  const bool right = solve_chain(Communicator(ctx, MPI_COMM_WORLD));
  MPI_Finalize();
  return right ? 0 : 1;
}
