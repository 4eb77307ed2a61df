// One update of an ensemble Kalman filter. A forecast leaves whole members on each rank, but the
// update mixes all members at each grid point, so the ensemble is resharded and then moved back.
// Run it with `mpirun -n 3 ensemble_kalman`.
//
// The members are waves on a ring, with mean 0 and covariance cos(g - h). For these the exact
// Kalman filter gives a mean of `gain` times the truth, and a variance of 1 - gain.

#include <mpi.h>

#include <cmath>
#include <cstdio>
#include <numbers>
#include <shoal/distributed.hpp>

namespace {

using namespace shoal;

constexpr int kMembers = 32;
constexpr int kPoints = 4000;
constexpr int kStations = 8;
constexpr double kNoise = 0.5;  // The variance of an observation's error.
constexpr double kTurn = 2 * std::numbers::pi;

double truth(int point) { return 2 * std::cos(kTurn * point / kPoints - 0.3); }

/// Over the members, these have mean 0 and variance 1, and those of different modes are unrelated.
double sample(std::int64_t member, int mode, double phase) {
  const double amplitude = std::sqrt(2.0 * (kMembers - 1) / kMembers);
  return amplitude * std::cos(kTurn * static_cast<double>(member * mode) / kMembers - phase);
}

bool assimilate(const Communicator& comm) {
  const auto by_member = Distribution::balanced(0, kMembers, comm.size());
  const auto allocate = [&](int columns) {
    return Sharded::allocate(comm, DType::float64, {kMembers, columns}, by_member);
  };
  const Sharded ensemble = allocate(kPoints);
  const Sharded predicted = allocate(kStations);
  const Sharded observed = allocate(kStations);  // Perturbed for each member.
  for (std::int64_t i = 0; i < by_member.count(comm.rank()); ++i) {
    const std::int64_t member = by_member.first(comm.rank()) + i;
    for (int point = 0; point < kPoints; ++point) {
      ensemble.local().at<double>({i, point}) = sample(member, 1, kTurn * point / kPoints);
    }
    for (int station = 0; station < kStations; ++station) {
      const int point = station * kPoints / kStations;
      predicted.local().at<double>({i, station}) = ensemble.local().at<double>({i, point});
      observed.local().at<double>({i, station}) =
          truth(point) + std::sqrt(kNoise) * sample(member, 2 + station, 0);
    }
  }

  // The weights are (observed - predicted) C^-1 S' / (members - 1), where S is the spread of the
  // predictions and C is their covariance plus that of the noise.
  constexpr double kAverage = 1.0 / (kMembers - 1);
  const Sharded spread = subtract(predicted, mean(predicted, {.axes = {0}}));
  const Sharded covariance =
      matmul(spread, spread, {.alpha = kAverage, .transform_a = Transform::transpose});
  for (int i = 0; i < kStations; ++i) covariance.local().at<double>({i, i}) += kNoise;
  const Sharded weights = matmul(matmul(subtract(observed, predicted), inverse(covariance)), spread,
                                 {.alpha = kAverage, .transform_b = Transform::transpose});

  const Sharded by_point = reshard(ensemble, Distribution::balanced(1, kPoints, comm.size()));
  const Sharded increments = matmul(reshard(weights, Distribution::replicated()), by_point);
  add(by_point, increments, by_point);
  reshard(by_point, ensemble);

  const Sharded centre = mean(ensemble, {.axes = {0}});
  const Tensor means = all_gather(centre);
  const Tensor squares = all_gather(sum(squared_difference(ensemble, centre), {.axes = {0}}));
  const double gain = kStations / (kStations + 2 * kNoise);
  int wrong = 0;
  for (int point = 0; point < kPoints; ++point) {
    const double error = std::hypot(means.at<double>({point}) - gain * truth(point),
                                    kAverage * squares.at<double>({point}) - (1 - gain));
    wrong += error < 1e-12 ? 0 : 1;
  }
  if (comm.rank() == 0) std::printf("%d of %d points differ from Kalman's\n", wrong, kPoints);
  return wrong == 0;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Context ctx;
  const bool right = assimilate(Communicator(ctx, MPI_COMM_WORLD));
  MPI_Finalize();
  return right ? 0 : 1;
}
