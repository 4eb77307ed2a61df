// Explicit steps of the heat equation on a batch of fields that is split over the ranks. The
// five-point stencil is a convolution, whose padding holds the boundary at zero. Each field starts
// as one sine mode, which decays by a known factor. Run it with `mpirun -n 3 heat_stencil`.

#include <mpi.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <numbers>
#include <shoal/distributed.hpp>
#include <utility>

namespace {

using namespace shoal;

constexpr int kFields = 10;
constexpr int kSide = 48;
constexpr int kSteps = 50;
constexpr double kRate = 0.2;  // Diffusivity times the step, over the squared spacing.
constexpr double kAngle = std::numbers::pi / (kSide + 1);

/// Field f has f + 1 half waves down, and two across.
Sharded exact_fields(const Communicator& comm, int steps) {
  const auto by_field = Distribution::balanced(0, kFields, comm.size());
  Sharded fields = Sharded::allocate(comm, DType::float64, {kFields, 1, kSide, kSide}, by_field);
  for (std::int64_t f = 0; f < by_field.count(comm.rank()); ++f) {
    const double down = kAngle * static_cast<double>(by_field.first(comm.rank()) + f + 1);
    const double across = kAngle * 2;
    const double decay =
        std::pow(1 - kRate * (4 - 2 * std::cos(down) - 2 * std::cos(across)), steps);
    for (int i = 0; i < kSide; ++i) {
      for (int j = 0; j < kSide; ++j) {
        fields.local().at<double>({f, 0, i, j}) =
            decay * std::sin(down * (i + 1)) * std::sin(across * (j + 1));
      }
    }
  }
  return fields;
}

bool diffuse(const Communicator& comm) {
  const std::array<double, 9> weights{0, kRate, 0, kRate, 1 - 4 * kRate, kRate, 0, kRate, 0};
  const Sharded stencil = Sharded::replicated(comm, view(weights.data(), {1, 1, 3, 3}));
  Sharded now = exact_fields(comm, 0);
  Sharded next = Sharded::allocate(comm, now.dtype(), now.shape(), now.distribution());
  for (int step = 0; step < kSteps; ++step) {
    conv(now, stencil, next, {.pad = {1}});
    std::swap(now, next);
  }

  const double error = norm(subtract(now, exact_fields(comm, kSteps))).local().at<double>({});
  if (comm.rank() == 0) std::printf("%s: error %.1e\n", to_string(now).c_str(), error);
  return error < 1e-11;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Context ctx;
  const bool right = diffuse(Communicator(ctx, MPI_COMM_WORLD));
  MPI_Finalize();
  return right ? 0 : 1;
}
