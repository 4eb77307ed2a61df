// The simulated device must catch the faults that a GPU would punish. It also shows which GPUs are
// used.

#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "shoal/inverse.hpp"
#include "src/cuda/backend.hpp"
#include "src/cuda/team.cuh"
#include "tests/simulated/device.hpp"

namespace shoal::cuda {
namespace {

enum class Fault : std::uint8_t { none, wrong_lane, no_barrier, lane_leaves, overrun };

/// Gives each thread the sum of the numbers of the threads in the other warp.
struct SumOfOtherWarp {
  static constexpr int kThreads = 64;
  int* sums;
  Fault fault;

  __device__ void operator()() const {
    const auto thread = static_cast<int>(threadIdx.x);
    if (fault == Fault::lane_leaves && thread == 5) return;
    int sum = thread;
    for (int distance = 16; distance > 0; distance /= 2) {
      sum += __shfl_xor_sync(kWholeWarp, sum,
                             fault == Fault::wrong_lane && distance == 2 ? 1 : distance);
    }
    shared_memory<int>()[thread + (fault == Fault::overrun)] = sum;
    if (fault != Fault::no_barrier) __syncthreads();
    sums[thread] = shared_memory<int>()[thread ^ kWarpSize];
  }
};

class SimulatedDevice : public testing::Test {
 protected:
  std::vector<int> sums_with(Fault fault) {
    const Tensor sums(ctx, DType::int32, Shape{64});
    launch(backend_of(ctx).queue(), {1, 64 * sizeof(int)},
           SumOfOtherWarp{sums.data_as<int>(), fault});
    std::vector<int> result(64);
    copy(ctx, sums, view(result.data(), {64}));
    return result;
  }

  /// A 2 by 3 matrix with a column of 3.
  std::array<double, 2> product(const double* a, int leading_dimension) {
    const Tensor c(ctx, DType::float64, Shape{2});
    Blas<double>::gemm(backend_of(ctx).libraries(), 2, 1, 3, 1, {a, {'N', leading_dimension}, 0},
                       {a, {'N', 3}, 0}, 0, {c.data_as<double>(), {'N', 2}, 0}, 1);
    std::array<double, 2> result{};
    copy(ctx, c, view(result.data(), {2}));
    return result;
  }

  Context ctx{{.device = Device::cuda(0), .own_stream = true}};
};

TEST_F(SimulatedDevice, CatchesFaultsInKernels) {
  std::vector<int> right(64, 496);
  std::fill_n(right.begin(), 32, 1520);
  EXPECT_EQ(sums_with(Fault::none), right);
  EXPECT_NE(sums_with(Fault::wrong_lane), right);
  EXPECT_NE(sums_with(Fault::no_barrier), right);
  EXPECT_DEATH(sums_with(Fault::lane_leaves), "not all 32 lanes");
  EXPECT_DEATH(sums_with(Fault::overrun), "overrun|AddressSanitizer");
}

TEST_F(SimulatedDevice, CatchesASwappedLeadingDimensionAndAHostPointer) {
  const std::array<double, 6> values{1, 2, 3, 4, 5, 6};
  const Tensor a(ctx, DType::float64, Shape{6});
  copy(ctx, view(values.data(), {6}), a);
  EXPECT_EQ(product(a.data_as<double>(), 2), (std::array<double, 2>{22, 28}));
  EXPECT_DEATH(product(a.data_as<double>(), 3), "not inside an allocation");
  EXPECT_DEATH(product(a.data_as<double>(), 1), "leading dimension");
  EXPECT_DEATH(product(values.data(), 2), "not inside an allocation");
}

TEST_F(SimulatedDevice, CatchesAMissingWaitAndAReadFromTheHost) {
  const int value = 7;
  const Tensor on_device(ctx, DType::int32, Shape{});
  const Tensor pinned = Tensor::pinned(ctx, DType::int32, Layout(Shape{}));
  copy(ctx, view(&value, {}), on_device);
  copy(ctx, on_device, pinned);
  EXPECT_NE(pinned.at<int>({}), 7);
  Context({.device = Device::cuda(0), .own_stream = true}).synchronize();
  EXPECT_NE(pinned.at<int>({}), 7) << "another stream was waited for";
  ctx.synchronize();
  EXPECT_EQ(pinned.at<int>({}), 7);
  EXPECT_DEATH(pinned.at<int>({}) = *on_device.data_as<int>(), "");
}

TEST(AnotherGpu, NeverStartsTheFirstAndIsNotKept) {
  const std::int64_t before = simulated::uses_of_first_gpu();
  {
    Context ctx({.device = Device::cuda(3), .own_stream = true});
    const Tensor pinned = Tensor::pinned(ctx, DType::float64, Layout(Shape{1, 1}));
    pinned.at<double>({0, 0}) = 4;
    const Tensor a(ctx, DType::float64, pinned.shape());
    copy(ctx, pinned, a);
    copy(ctx, inverse(ctx, a), pinned);
    ctx.synchronize();
    EXPECT_EQ(pinned.at<double>({0, 0}), 0.25);
  }
  EXPECT_EQ(simulated::uses_of_first_gpu(), before);
  EXPECT_EQ(simulated::retained_contexts(), 0);
}

}  // namespace
}  // namespace shoal::cuda
