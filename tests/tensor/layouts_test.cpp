// Channels first, last and in blocks, and copies between them.

#include <array>

#include "tests/support/device.hpp"
#include "tests/tensor/support.hpp"

namespace shoal::test {
namespace {

/// Whether every coordinate of a layout of four axes is at its sum of products with `strides`.
bool offsets_follow(const Layout& layout, const Strides& strides) {
  const Shape& shape = layout.shape();
  const std::vector<Index> expected = offsets_of(shape, strides);
  for (Index i = 0; i < shape.count(); ++i) {
    const Index plane = i / shape[3] / shape[2];
    if (layout.offset({plane / shape[1], plane % shape[1], i / shape[3] % shape[2],
                       i % shape[3]}) != expected[i])
      return false;
  }
  return layout.strides() == strides;
}

TEST(Channels, LastWithPaddedStrides) {
  const Shape shape{32, 14, 12, 10};
  const Layout layout = channels_last(shape, {15, 15 * 12, 15 * 12 * 15});
  EXPECT_TRUE(offsets_follow(layout, {2700, 1, 180, 15}));
  EXPECT_EQ(layout.capacity(), 2700 * 32);
  EXPECT_EQ(layout.packed().strides(), Strides(14 * 10 * 12, 1, 14 * 10, 14));
  EXPECT_EQ(channels_last(shape), layout.packed());
}

TEST(Channels, FirstWithPaddedStrides) {
  const Shape shape{32, 12, 10, 14};
  const Layout layout = channels_first(shape, {15, 15 * 12, 15 * 12 * 13});
  EXPECT_TRUE(offsets_follow(layout, {2340, 180, 15, 1}));
  EXPECT_EQ(layout.capacity(), 2340 * 32);
  EXPECT_EQ(layout.packed().strides(), Strides(14 * 10 * 12, 14 * 10, 14, 1));
  EXPECT_EQ(channels_first(shape), layout.packed());
}

TEST(Channels, InBlocks) {
  const auto blocked = [](BlockOrder order) {
    return ChannelView(View(nullptr, DType::float32, channel_blocks({3, 6, 5, 7}, 4, order)), 6);
  };
  const ChannelView nc4hw4 = blocked(BlockOrder::block_first);
  EXPECT_EQ(nc4hw4.shape(), Shape(3, 6, 5, 7));
  EXPECT_EQ(nc4hw4.storage().layout().capacity(), 3 * 8 * 35);
  EXPECT_EQ(nc4hw4.offset({2, 5, 1, 3}), 1 + 4 * 10 + 4 * 35 * 2 + 4 * 35 * 3 * 1);
  EXPECT_EQ(blocked(BlockOrder::batch_first).offset({2, 5, 1, 3}),
            1 + 4 * 10 + 4 * 35 * 1 + 8 * 35 * 2);
  EXPECT_TRUE(refuses([&] { (void)nc4hw4.offset({0, 6, 0, 0}); }, "outside shape (3, 6, 5, 7)"));
  EXPECT_TRUE(
      refuses([&] { ChannelView(nc4hw4.storage(), 4); }, "4 channels do not make 2 blocks of 4"));
  EXPECT_TRUE(refuses([] { channel_blocks({1, 2}, 0); }, "the block size is 0"));
  EXPECT_TRUE(refuses([] { channels_last({2, 3, 4}, {2, 12}); }, "2 must be at least 3"));
}

using Reorder = TensorTest;
SHOAL_TEST_ON_EVERY_CONTEXT(Reorder);

/// The storage for `values` in blocks, in row-major order.
Values in_blocks(const Values& values, const Shape& shape, Index block, Value padding) {
  if (block == 0) return values;
  const Index pixels = shape.axes(2, shape.rank()).count();
  const Index blocks = (shape[1] + block - 1) / block;
  Values storage(shape[0] * blocks * pixels * block, padding);
  for (Index i = 0; i < shape.count(); ++i) {
    const Index channel = i / pixels % shape[1];
    storage[((i / pixels / shape[1] * blocks + channel / block) * pixels + i % pixels) * block +
            channel % block] = values[i];
  }
  return storage;
}

TEST_P(Reorder, BetweenAnyTwoLayouts) {
  for (int trial = 0; trial < (is_simulated() ? 60 : 300); ++trial) {
    const DType dtype =
        any_of(std::array{DType::uint8, DType::float32, DType::float64, DType::complex128});
    const Shape shape = Shape(between(1, 3), one_in(2) ? between(1, 5) : between(1, 70))
                            .append(random_shape(200, 3));
    const Values values = random_values(dtype, shape.count());
    const std::array blocks{any_of(std::array{0, 0, 0, 3, 4, 8, 16}),
                            any_of(std::array{0, 0, 0, 1, 4, 6, 16})};
    const auto layout = [&](Index block) {
      if (block == 0)
        return any_of(
            std::array{channels_first(shape), channels_last(shape), random_layout(shape)});
      const Layout usual = channel_blocks(
          shape, block, one_in(2) ? BlockOrder::batch_first : BlockOrder::block_first);
      return one_in(4) ? random_layout(usual.shape()) : usual;
    };
    const auto view_of = [&](const View& storage, Index block) {
      return block == 0 ? ChannelView(storage) : ChannelView(storage, shape[1]);
    };
    const Held from = held(dtype, layout(blocks[0]), in_blocks(values, shape, blocks[0], 99));
    const Held to = held(dtype, layout(blocks[1]));
    reorder(ctx(), view_of(from, blocks[0]), view_of(to, blocks[1]));
    EXPECT_TRUE(match(to.values(), in_blocks(values, shape, blocks[1], 0)))
        << to_string(shape) << blocks[0] << ' ' << blocks[1];
  }
}

TEST_P(Reorder, RefusesOverlapAndOtherShapes) {
  const Held storage = held(DType::float32, channel_blocks({1, 8, 4}, 4));
  const View plain = storage.view().reshape({1, 8, 4});
  EXPECT_TRUE(refuses([&] { reorder(ctx(), plain, {storage, 8}); }, "overlaps an input"));
  EXPECT_TRUE(
      refuses([&] { reorder(ctx(), plain, {storage, 7}); }, "destination is float32 (1, 7, 4)"));
}

TEST(Channels, ReorderRefusesMisalignedMemory) {
  Context ctx;
  const Tensor bytes(ctx, DType::uint8, {400});
  const ConstView from(bytes.data_as<std::uint8_t>() + 1, DType::float32, Layout({1, 6, 4, 4}));
  const Tensor to(ctx, DType::float32, channel_blocks({1, 6, 4, 4}, 4));
  EXPECT_TRUE(refuses([&] { reorder(ctx, from, {to, 6}); }, "not a multiple of 4"));
}

}  // namespace
}  // namespace shoal::test
