// copy(), and through it the overlap checks that every op shares.

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <set>
#include <vector>

#include "tests/support/fixture.hpp"

namespace shoal::test {
namespace {

TEST(Copy, GoesBetweenAnyTwoLayouts) {
  Context ctx({.threads = 3});
  Generator random(DType::complex128);
  for (const DType dtype : {DType::int32, DType::float64, DType::complex128}) {
    for (const Shape& shape : {Shape{1, 1}, Shape{0, 3, 3}, Shape{37, 3, 5}, Shape{2, 33, 65},
                               Shape{2, 1, 2, 3, 1, 2, 2, 3}}) {
      const Array values = random.integers(shape, 1000).rounded(dtype);
      for (const Arrangement of_source : kArrangements) {
        Operand from(ctx, dtype, arrange(of_source, shape), Operand::Role::input);
        from.store(values.values());
        for (const Arrangement of_target : kArrangements) {
          const Operand to(ctx, dtype, arrange(of_target, shape), Operand::Role::output);
          copy(ctx, from.view(), to.view());
          ASSERT_TRUE(to.load() == values.values() && to.gaps_are_unchanged() &&
                      from.is_unchanged())
              << to_string(shape) << " from " << of_source << " to " << of_target;
        }
      }
    }
  }
}

TEST(Copy, SharesLargeArraysBetweenThreads) {
  Context ctx({.threads = 3});
  const Shape shape{100003, 3, 3};
  std::vector<std::int64_t> from(shape.count());
  std::iota(from.begin(), from.end(), 0);
  for (const Arrangement arrangement : kPackedArrangements) {
    const Layout layout = arrange(arrangement, shape);
    std::vector<std::int64_t> to(from.size(), -1);
    copy(ctx, view(from.data(), shape, layout.strides()), view(to.data(), shape));
    EXPECT_TRUE(to == offsets_of(shape, layout.strides())) << arrangement;
  }
}

TEST(Copy, RepeatsAZeroStrideAndRefusesMismatches) {
  Context ctx;
  std::array<float, 6> data{1, 2, 0, 0, 0, 0};
  const View target = view(&data[2], {2, 2});
  copy(ctx, view(data.data(), {2, 2}, {0, 1}), target);
  copy(ctx, target, target);
  EXPECT_EQ(data, (std::array<float, 6>{1, 2, 1, 2, 1, 2}));

  std::array<double, 4> other{};
  EXPECT_TRUE(refuses([&] { copy(ctx, view(other.data(), {2, 2}), target); },
                      "the source is float64 (2, 2), but the destination is float32 (2, 2)"));
  EXPECT_TRUE(
      refuses([&] { copy(ctx, view(data.data(), {2}), target); }, "the source is float32 (2,)"));
  EXPECT_TRUE(refuses([&] { copy(ctx, view<float>(nullptr, {2, 2}), target); }, "null"));
  EXPECT_TRUE(refuses(
      [&] { copy(ctx, view(other.data(), {1}, Device::cuda()), view(&other[1], {1})); }, "cuda"));
}

/// Random views into one buffer, and the bytes that each covers, found by visiting them all.
class Overlap : public testing::Test {
 protected:
  Shape any_shape(Index rank) {
    Shape shape;
    for (Index axis = 0; axis < rank; ++axis) shape.push_back(random_.integer(1, 4));
    return shape;
  }

  /// Aligned as loosely as an op allows.
  View any_view(DType dtype, const Shape& shape) {
    Strides strides = shape;
    for (Index& stride : strides) stride = random_.integer(-20, 20);
    const auto alignment = static_cast<Index>(size_of(dtype)) / (is_complex(dtype) ? 2 : 1);
    auto* const middle = reinterpret_cast<std::byte*>(&buffer_[buffer_.size() / 2]);
    return {middle + alignment * random_.integer(-20, 20), dtype, Layout(shape, strides)};
  }

  static std::set<const std::byte*> bytes_of(const View& view) {
    std::set<const std::byte*> bytes;
    const auto size = static_cast<Index>(size_of(view.dtype()));
    for (const Index offset : offsets_of(view.shape(), view.strides())) {
      for (Index i = 0; i < size; ++i) {
        bytes.insert(static_cast<const std::byte*>(view.data()) + offset * size + i);
      }
    }
    return bytes;
  }

  static bool overlaps_itself(const View& view) {
    return bytes_of(view).size() < view.count() * size_of(view.dtype());
  }

  static bool overlap(const View& a, const View& b) {
    const std::set<const std::byte*> of_a = bytes_of(a);
    return std::ranges::any_of(bytes_of(b),
                               [&](const std::byte* byte) { return of_a.contains(byte); });
  }

  Generator& random() { return random_; }

 private:
  Generator random_{DType::float64};
  std::vector<double> buffer_ = std::vector<double>(2000);
};

TEST_F(Overlap, CopyIsRefusedExactlyWhenBytesAreShared) {
  Context ctx;
  std::array<int, 2> seen{};
  for (int trial = 0; trial < 6000; ++trial) {
    const DType dtype = std::array{DType::uint8, DType::float32, DType::complex64}.at(trial % 3);
    const Shape shape = any_shape(random().integer(1, 4));
    const View from = any_view(dtype, shape);
    const View to = any_view(dtype, shape);
    if (from.data() == to.data() && from.layout() == to.layout()) continue;
    const bool expected = overlaps_itself(to) || overlap(from, to);
    ASSERT_EQ(static_cast<bool>(refuses([&] { copy(ctx, from, to); }, "overlap")), expected)
        << "trial " << trial << ": " << to_string(shape) << ", strides "
        << to_string(from.strides()) << " and " << to_string(to.strides());
    ++seen.at(expected ? 1 : 0);
  }
  EXPECT_GT(std::ranges::min(seen), 1000) << "the trials hardly test one of the two answers";
}

TEST_F(Overlap, AStatusArrayIsRefusedExactlyWhenBytesAreShared) {
  Context ctx;
  std::array<int, 2> seen{};
  for (int trial = 0; trial < 3000; ++trial) {
    const DType dtype = kFloatingDTypes.at(trial % 4);
    const Shape batch = any_shape(random().integer(1, 2));
    const View a = any_view(dtype, batch.append({2, 2}));
    const View status = any_view(DType::int32, batch);
    const bool expected = overlaps_itself(status) || overlap(a, status);
    ASSERT_EQ(static_cast<bool>(refuses([&] { inverse(ctx, a, {.status = status}); }, "overlap")),
              expected)
        << "trial " << trial;
    ++seen.at(expected ? 1 : 0);
  }
  EXPECT_GT(std::ranges::min(seen), 500) << "the trials hardly test one of the two answers";
}

TEST_F(Overlap, SlicesOfALongBatchAreToldApart) {
  // More matrices than a search could visit one by one.
  constexpr Index kCount = 5'000'000;
  Context ctx;
  std::vector<std::uint8_t> data(kCount * 4, 1);
  for (const Arrangement arrangement : kPackedArrangements) {
    const View all(data.data(), DType::uint8, arrange(arrangement, {kCount, 2, 2}));
    EXPECT_NO_THROW(copy(ctx, all.slice(2, 0, 1), all.slice(2, 1, 2))) << arrangement;
    EXPECT_TRUE(refuses(
        [&] { copy(ctx, all.slice(0, 0, kCount / 2), all.slice(0, kCount / 2 - 1, kCount - 1)); },
        "overlaps"));
  }
}

}  // namespace
}  // namespace shoal::test
