// Elements that lie further apart than 32 bits can count.

#include "tests/support/device.hpp"
#include "tests/tensor/support.hpp"

namespace shoal::test {
namespace {

using Offsets = TensorTest;
SHOAL_TEST_ON_EVERY_CONTEXT(Offsets);

TEST_P(Offsets, ReachPastTwoToThe31Elements) {
  if (tests_cuda()) GTEST_SKIP() << "only host memory is mapped as it is touched";
  constexpr Index kFar = (Index{1} << 31) + 64;
  const Tensor memory = fenced_bytes(ctx(), (kFar + 200) * 4);
  auto* const data = reinterpret_cast<float*>(memory.data_as<std::uint8_t>());
  const View x = view(data, {2, 1, 40}, {kFar, 1, 1});
  const View y = view(data + 100, {2, 1, 40}, {kFar, 1, 1});
  arange(ctx(), x);
  multiply(ctx(), x, 2, y);
  EXPECT_EQ(data[kFar + 139], 158);
  EXPECT_TRUE(match(values_of(sum(ctx(), y, {.axes = {1, 2}})), {1560, 4760}));
  EXPECT_EQ(values_of(max(ctx(), y, {.axes = {0}})).front(), Value(80));
  conv(ctx(), x, packed(DType::float32, {1, 1, 2}, {1, 10}), y, {.pad = {1, 0}});
  EXPECT_EQ(data[kFar + 139], 78 + 790);
}

}  // namespace
}  // namespace shoal::test
