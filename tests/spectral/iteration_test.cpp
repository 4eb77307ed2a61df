// No known matrix reaches the cap on sweeps, so it is tested with a lower one.

#include <gtest/gtest.h>

#include "solvers/cuda/thread_numbers.cuh"
#include "solvers/spectral/task.hpp"
// Written in the terms of the two above.
#include "solvers/spectral/decomposition-inl.hpp"

namespace shoal::test {
namespace {

bool fails_within(int sweeps, bool bidiagonal) {
  std::array<double, 4> diagonal{1, 2, 3, 4};
  std::array<double, 4> couplings{1, 1, 1, 0};
  std::array<double, 64> left{};
  std::array<double, 64> right{};
  std::array<int, 17> spans{};
  cuda::numbers::Iteration<double> iteration({diagonal.data()}, {couplings.data()}, 4, sweeps);
  int taken = 0;
  for (bool goes_on = true; goes_on; taken += spans[0]) {
    goes_on = iteration.advance(bidiagonal, left.data(), right.data(), spans.data());
  }
  EXPECT_LE(taken, sweeps);
  return iteration.failed();
}

TEST(Iteration, StopsAtItsCapAndSaysSo) {
  for (const bool bidiagonal : {false, true}) {
    EXPECT_TRUE(fails_within(3, bidiagonal));
    EXPECT_FALSE(fails_within(16, bidiagonal));
  }
}

}  // namespace
}  // namespace shoal::test
