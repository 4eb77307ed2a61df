// A caller that traps floating-point exceptions, as Fortran debug builds do.

#include <gtest/gtest.h>

#include <cfenv>
#include <cmath>

#include "shoal/shoal.hpp"

namespace shoal::test {
namespace {

class Traps : public testing::TestWithParam<int> {
 protected:
  static constexpr int kTrapped = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;

  static void on_every_thread(int (*change)(int)) {
#pragma omp parallel num_threads(2)
    {
      std::feclearexcept(FE_ALL_EXCEPT);
      change(kTrapped);
    }
  }

  void SetUp() override {
    on_every_thread(feenableexcept);
    if (fegetexcept() != kTrapped) GTEST_SKIP() << "this processor has no traps";
  }
  void TearDown() override { on_every_thread(fedisableexcept); }
};
INSTANTIATE_TEST_SUITE_P(Threads, Traps, testing::Values(1, 2));

TEST_P(Traps, DoNotFireInKernelsAndStayEnabled) {
  constexpr std::int64_t kCount = 50'000;
  Context ctx({.threads = GetParam()});
  const Tensor zeros(ctx, DType::float64, {kCount, 3, 3});
  const Tensor status(ctx, DType::int32, {kCount});
  fill(ctx, zeros, 0);
  inverse(ctx, zeros, {.status = status});
  EXPECT_EQ(min(ctx, status).at<std::int32_t>({}), Status::singular);
  const Tensor undefined = divide(ctx, zeros, zeros);
  EXPECT_TRUE(std::isnan(max(ctx, undefined).at<double>({})));
  EXPECT_TRUE(std::isnan(mean(ctx, zeros.view().slice(0, 0, 0)).at<double>({})));
  const Tensor infinite = divide(ctx, 1, zeros);
  EXPECT_TRUE(
      std::isnan(conv(ctx, infinite, zeros.view().slice(0, 0, 1)).at<double>({kCount - 1, 0, 0})));
  EXPECT_EQ(fegetexcept(), kTrapped);
}

TEST_F(Traps, DoNotFireInAConvolutionOfManyChannels) {
  Context ctx({.threads = 1});
  const Tensor x(ctx, DType::float32, {1, 20, 20, 32});
  const Tensor w(ctx, DType::float32, {32, 32, 3, 3});
  fill(ctx, x, HUGE_VAL);
  fill(ctx, w, 0);
  const Tensor y = conv(ctx, x.view().permute({0, 3, 1, 2}), w, {.pad = {1}});
  EXPECT_TRUE(std::isnan(y.at<float>({0, 0, 5, 5})));
}

}  // namespace
}  // namespace shoal::test
