// Shapes, layouts, views, tensors, contexts and failure lists.

#include <omp.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <vector>

#include "tests/support/fixture.hpp"

namespace shoal::test {
namespace {

static_assert(std::is_convertible_v<View, ConstView> && !std::is_convertible_v<ConstView, View>);
static_assert(!std::is_default_constructible_v<View>);
static_assert(std::is_same_v<decltype(view(std::declval<const float*>(), {1})), ConstView>);
static_assert(std::is_trivially_copyable_v<Failures>);

TEST(Shape, TakesAnyIntegersAndPrintsAsNumPyDoes) {
  EXPECT_EQ(to_string(Shape{std::size_t{4}, 3, std::int8_t{3}}), "(4, 3, 3)");
  EXPECT_EQ(to_string(Shape(std::vector<unsigned>{2})), "(2,)");
  EXPECT_EQ(to_string(Shape{}), "()");
  EXPECT_EQ(Shape{}.count(), 1);
  EXPECT_EQ((Shape{1 << 20, 1 << 20, 3}.count()), Index{3} << 40);
  EXPECT_EQ((Shape{5, 0, 3}.count()), 0);
}

TEST(Shape, RefusesWhatCannotBeAddressed) {
  constexpr Index kHuge = Index{1} << 32;
  EXPECT_TRUE(refuses([] { Layout(Shape{2, -1}); }, "(2, -1) has a negative extent"));
  EXPECT_TRUE(refuses([] { Layout(Shape{kHuge, kHuge}); }, "more than 2^56 elements"));
  EXPECT_TRUE(refuses([] { Layout(Shape{0, kHuge, kHuge}); }, "more than 2^56 elements"));
  EXPECT_TRUE(refuses([] { Layout({kHuge}, {-kHuge}); }, "spans more than 2^56"));
  EXPECT_TRUE(refuses([] { Layout({2, 2}, {1}); }, "needs 2 strides"));
  EXPECT_TRUE(
      refuses([] { Shape(std::vector<int>(9, 1)); }, "9 axes are more than the limit of 8"));
}

TEST(Layout, PacksInAnyOrder) {
  const Shape shape{2, 3, 4};
  EXPECT_EQ(Layout(shape).strides(), (Strides{12, 4, 1}));
  EXPECT_EQ(Layout::column_major(shape).strides(), (Strides{1, 2, 6}));
  EXPECT_EQ(Layout::packed_like(shape, {100, 2, -30}).strides(), (Strides{12, 1, 3}));
  EXPECT_EQ(Layout::packed_like(shape, {0, 1, 7}).strides(), (Strides{12, 1, 3}));
}

TEST(Layout, IgnoresStridesThatAreNeverStepped) {
  EXPECT_TRUE(Layout({1, 3}, {99, 1}).is_row_major());
  EXPECT_TRUE(Layout({0, 3}, {7, 7}).is_row_major());
  EXPECT_FALSE(Layout({2, 3}, {4, 1}).is_row_major());
  EXPECT_FALSE(Layout(Shape{2, 3}) == Layout(Shape{3, 2}));
}

TEST(View, SlicesAndSwapsAxesWithoutCopying) {
  std::array<double, 24> data{};
  const View all = view(data.data(), {2, 3, 4});
  const View part = all.slice(1, 1, 3).swap_axes(0, 2);
  EXPECT_EQ(part.shape(), (Shape{4, 2, 2}));
  EXPECT_EQ(&part.at<double>({3, 0, 1}), &data[19]);
  EXPECT_EQ(&view(&data[23], {24}, {-1}).slice(0, 3, 5).at<double>({1}), &data[19]);
  EXPECT_EQ(all.slice(0, 2, 2).count(), 0);
}

TEST(View, ChecksEveryAccess) {
  std::array<float, 6> data{};
  const View all = view(data.data(), {2, 3});
  const auto read = [](const View& from, const Shape& index) { return from.at<float>(index); };
  EXPECT_TRUE(refuses([&] { read(all, {2, 0}); }, "index (2, 0) is outside shape (2, 3)"));
  EXPECT_TRUE(refuses([&] { read(all, {0, -1}); }, "outside"));
  EXPECT_TRUE(refuses([&] { read(all, {0}); }, "outside"));
  EXPECT_TRUE(refuses([&] { read(view(data.data(), {6}, Device::cuda(1)), {0}); }, "on cuda:1"));
  EXPECT_TRUE(refuses([&] { *all.data_as<double>() = 1; }, "float32, not float64"));
  EXPECT_TRUE(refuses([&] { read(all.slice(1, 2, 4), {0, 0}); }, "[2, 4) is not within axis 1"));
  EXPECT_TRUE(refuses([&] { read(all.swap_axes(0, 2), {0, 0}); }, "has no axis 2"));
}

TEST(Tensor, CopiesShareMemoryThatOutlivesTheContext) {
  std::vector<Tensor> copies(2, Tensor(Context(), DType::int32, Layout({3, 2}, {-2, 1})));
  copies[0].at<std::int32_t>({2, 0}) = 7;
  copies.erase(copies.begin());
  EXPECT_EQ(copies[0].at<std::int32_t>({2, 0}), 7);
}

TEST(Tensor, KeepsItsOwnerAlive) {
  auto value = std::make_shared<double>(3);
  const std::weak_ptr<double> watcher = value;
  {
    const Tensor tensor(view(value.get(), {}), value);
    value.reset();
    EXPECT_FALSE(watcher.expired());
  }
  EXPECT_TRUE(watcher.expired());
}

TEST(Tensor, OfConstMemoryIsNoOutput) {
  const double value = 2;
  const Tensor tensor(view(&value, {1, 1}));
  Context ctx;
  EXPECT_EQ(inverse(ctx, tensor).at<double>({0, 0}), 0.5);
  EXPECT_TRUE(refuses([&] { inverse(ctx, tensor, tensor); }, "const memory"));
}

TEST(Context, FollowsTheCallersThreadCountUnlessGivenOne) {
  const int before = omp_get_max_threads();
  const Context following;
  omp_set_num_threads(before + 3);
  EXPECT_EQ(following.threads(), before + 3);
  EXPECT_EQ(Context({.threads = 2}).threads(), 2);
  omp_set_num_threads(before);
  EXPECT_TRUE(refuses([] { Context({.threads = -1}); }, "threads is -1"));
}

TEST(Context, RunsTheInstructionSetsOfThisProcessorOnly) {
  using enum InstructionSet;
  const std::vector<InstructionSet> supported = supported_instruction_sets();
  EXPECT_EQ(supported.back(), baseline);
  EXPECT_EQ(Context().instruction_set(), supported.front());
  for (const InstructionSet set : {avx512, avx2, neon, baseline}) {
    if (std::ranges::count(supported, set) > 0) {
      EXPECT_EQ(Context({.instruction_set = set}).instruction_set(), set);
    } else {
      EXPECT_TRUE(refuses([&] { Context({.instruction_set = set}); }, name_of(set)));
    }
  }
}

TEST(Failures, ListTheLowestIndicesInWhateverOrderTheyCome) {
  Generator random(DType::float64);
  for (int trial = 0; trial < 20; ++trial) {
    std::array<Failures, 2> parts;
    for (const Index index : random.shuffled_indices(30)) {
      parts.at(random.integer(0, 1))
          .add({10 * index, index == 1 ? Status::non_finite : Status::singular});
    }
    parts[0].merge(parts[1]);
    EXPECT_EQ(
        to_string(parts[0], 300),
        "30 of 300 matrices failed: 0 (singular), 10 (non-finite), 20 (singular), "
        "30 (singular), 40 (singular), 50 (singular), 60 (singular), 70 (singular) and 22 more");
  }
}

}  // namespace
}  // namespace shoal::test
