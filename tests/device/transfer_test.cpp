// Copies to, from and on the tested device.

#include <array>
#include <cstdint>
#include <numeric>
#include <vector>

#include "shoal/mirrored.hpp"
#include "tests/support/fixture.hpp"

namespace shoal::test {
namespace {

class Transfer : public testing::Test {
 protected:
  /// Copies between operands on the given contexts, with the tested device's context.
  void expect_copies(DType dtype, const Shape& shape, Context& from_side, Arrangement from_order,
                     Context& to_side, Arrangement to_order) {
    std::vector<Scalar> values(static_cast<std::size_t>(shape.count()));
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = {static_cast<double>(i), is_complex(dtype) ? 0.5 : 0};
    }
    Operand from(from_side, dtype, arrange(from_order, shape), Operand::Role::input);
    from.store(values);
    const Operand to(to_side, dtype, arrange(to_order, shape), Operand::Role::output);
    copy(device, from.view(), to.view());
    EXPECT_TRUE(to.load() == values && to.gaps_are_unchanged())
        << name_of(dtype) << to_string(shape) << ' ' << from_order << " on "
        << to_string(from_side.device()) << " to " << to_order << " on "
        << to_string(to_side.device());
  }

  Context host;
  Context device{{.device = tested_device()}};
};

TEST_F(Transfer, GoesBetweenAnyTwoLayoutsInEachDirection) {
  const std::array<Shape, 5> shapes{
      Shape{1, 1, 1}, {150, 3, 3}, {2, 37, 70}, {1100, 1, 2}, {3, 2, 5, 1, 4}};
  std::size_t turn = 0;
  for (const Arrangement from : kArrangements) {
    for (const Arrangement to : kArrangements) {
      for (const Shape& shape : shapes) {
        const DType dtype = kFloatingDTypes.at(turn++ % kFloatingDTypes.size());
        expect_copies(dtype, shape, device, from, device, to);
        expect_copies(dtype, shape, host, from, device, to);
        expect_copies(dtype, shape, device, from, host, to);
      }
    }
  }
}

TEST_F(Transfer, GoesThroughItsBuffersInPieces) {
  const Shape shape{3, 450, 451};
  expect_copies(DType::complex128, shape, host, Arrangement::padded, device,
                Arrangement::interleaved);
  expect_copies(DType::complex128, shape, device, Arrangement::reversed, host, Arrangement::padded);
}

TEST_F(Transfer, RepeatsAZeroStrideOfBytes) {
  const std::array<std::uint8_t, 3> row{7, 8, 9};
  const Tensor small(device, DType::uint8, Shape{3});
  const Tensor large(device, DType::uint8, Shape{2, 3});
  copy(device, view(row.data(), {3}), small);
  copy(device, small.const_view().broadcast_to({2, 3}), large);
  std::array<std::uint8_t, 6> result{};
  copy(device, large, view(result.data(), {2, 3}));
  EXPECT_EQ(result, (std::array<std::uint8_t, 6>{7, 8, 9, 7, 8, 9}));
}

TEST_F(Transfer, TakesComplexValuesAlignedOnlyLikeTheirParts) {
  std::array<float, 13> parts{};
  std::iota(parts.begin(), parts.end(), 0.F);
  const Tensor from(device, DType::float32, Shape{13});
  const Tensor to(device, DType::complex64, Shape{2, 3});
  copy(device, view(parts.data(), {13}), from);
  const ConstView shifted(from.data_as<float>() + 1, DType::complex64, Layout::column_major({2, 3}),
                          device.device());
  copy(device, shifted, to);
  std::array<std::complex<float>, 6> result{};
  copy(device, to, view(result.data(), {2, 3}));
  EXPECT_EQ(result[1], std::complex<float>(5, 6));
  EXPECT_EQ(result[5], std::complex<float>(11, 12));
}

using enum Mirrored::Side;

TEST(Mirror, BringsEachSideUpToDateWhenItIsUsed) {
  Context ctx({.device = tested_device()});
  Mirrored a(ctx, DType::float64, {2});
  Mirrored b(ctx, DType::float64, {2});
  const View values = a.overwrite(host);
  values.at<double>({0}) = 1;
  values.at<double>({1}) = 2;
  EXPECT_TRUE(a.is_stale(device));

  copy(ctx, a.read(device), b.overwrite(device));
  EXPECT_FALSE(a.is_stale(device) || a.is_stale(host));
  // This must not reach the upload that is still queued.
  a.modify(host).at<double>({0}) = -1;
  const Mirrored same = b;
  EXPECT_TRUE(same.is_stale(host));
  EXPECT_EQ(same.read(host).at<double>({0}), 1);
  EXPECT_EQ(b.read(host).at<double>({1}), 2);
}

TEST(Mirror, CopiesNothingToASideThatIsCurrent) {
  if (!tests_cuda()) GTEST_SKIP() << "on a CPU both sides are the same memory";
  Context ctx({.device = tested_device()});
  std::array<double, 4> values{1, 2, 3, 4};
  Mirrored a(ctx, Tensor(view(values.data(), {2}, {2})));
  const ConstView on_device = a.read(device);
  values[0] = 10;  // Behind its back, so that a second copy in either direction would show.
  EXPECT_EQ(a.read(device).data(), on_device.data());
  EXPECT_EQ(a.read(host).at<double>({0}), 10);
  static_cast<void>(a.modify(device));
  static_cast<void>(a.read(host));
  EXPECT_EQ(values, (std::array<double, 4>{1, 2, 3, 4}));
}

TEST(Mirror, RefusesSidesThatDoNotMatch) {
  Context ctx({.device = tested_device()});
  const Tensor on_host = Tensor::pinned(ctx, DType::float32, Layout(Shape{3}));
  EXPECT_TRUE(
      refuses([&] { Mirrored(ctx, on_host, Tensor(ctx, DType::float32, Shape{4}), nullptr); },
              "float32 (3,), but the device's is float32 (4,)"));
}

}  // namespace
}  // namespace shoal::test
