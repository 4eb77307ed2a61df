// Outputs so large that the CPU streams them past its caches, at addresses inside cache lines.

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>

#include "tests/support/device.hpp"
#include "tests/tensor/support.hpp"

namespace shoal::test {
namespace {

using enum DType;

class Large : public TensorTest {
 protected:
  using Call = std::function<void(Index first, Index last, const View& out)>;

  void SetUp() override {
    if (tests_cuda()) GTEST_SKIP() << "a GPU treats every size alike";
  }

  /// A shape of just over 16 MiB.
  static Shape batch_of(DType dtype, const Shape& item) {
    return Shape((17 << 20) / item.count() / size_of(dtype) + 1).append(item);
  }

  /// Its values are finite as floats, and repeat with a period that no tile has.
  Tensor filled(DType dtype, const Layout& layout) {
    constexpr std::size_t kPeriod = std::size_t{8} * 1009;
    const Tensor tensor(ctx(), dtype, layout);
    auto* const bytes = static_cast<std::uint8_t*>(tensor.view().data());
    const std::size_t count = tensor.count() * size_of(dtype);
    for (std::size_t i = 0; i < std::min(count, kPeriod); ++i) bytes[i] = between(48, 72);
    for (std::size_t at = kPeriod; at < count; at += kPeriod) {
      std::memcpy(bytes + at, bytes, std::min(kPeriod, count - at));
    }
    return tensor;
  }

  /// A whole call must leave what it leaves in thirds of the first axis, whose size the other
  /// tests cover. That includes the gaps, and the bytes on either side.
  void check(DType dtype, const Layout& layout, const Call& call) {
    const auto size = static_cast<Index>(size_of(dtype));
    const Index shift = between(1, 63 / size) * size;
    std::array<View, 2> outs{View(nullptr, dtype, layout), View(nullptr, dtype, layout)};
    for (int i = 0; i < 2; ++i) {
      memory_.at(i).assign(layout.capacity() * size + 128, 0xff);
      outs.at(i) = View(&memory_.at(i)[shift], dtype, layout);
    }
    const Index batch = layout.shape()[0];
    call(0, batch, outs[0]);
    for (Index third = 0; third < 3; ++third) {
      const Index first = batch * third / 3;
      const Index last = batch * (third + 1) / 3;
      call(first, last, outs[1].slice(0, first, last));
    }
    EXPECT_TRUE(memory_[0] == memory_[1]) << name_of(dtype) << to_string(layout.shape());
  }

  void check_subtract(DType dtype, const Layout& out, const Layout& b_layout,
                      const BinaryOptions& options = {}) {
    const Tensor a = filled(dtype, Layout(out.shape()));
    const Tensor b = filled(dtype, b_layout);
    check(dtype, out, [&](Index first, Index last, const View& to) {
      subtract(ctx(), a.view().slice(0, first, last),
               b.view().broadcast_to(out.shape()).slice(0, first, last), to, options);
    });
  }

 private:
  std::array<std::vector<std::uint8_t>, 2> memory_;
};
SHOAL_TEST_ON_EVERY_CONTEXT(Large);

TEST_P(Large, BinaryOps) {
  const Shape rows = batch_of(float32, {3});
  check_subtract(float32, Layout(rows), Layout(Shape(rows[0], 1)), {.relu = true});
  const Shape padded = batch_of(float64, {517});
  check_subtract(float64, Layout(padded, {519, 1}), Layout::column_major(padded));
  const Shape long_rows{2, (12 << 20) / 8 + 77};
  check_subtract(float64, Layout(long_rows), Layout(Shape(long_rows[1])));
  const Quantization form{0.3, 5};
  check_subtract(int8, Layout(batch_of(int8, {4111})), Layout(Shape(4111)),
                 {false, form, form, form});
}

TEST_P(Large, Reorders) {
  const auto layout = [](const Shape& shape, Index block) {
    if (block > 0) return channel_blocks(shape, block);
    return block == 0 ? channels_first(shape) : channels_last(shape);
  };
  struct Case {
    DType dtype;
    Index channels, from, to;
  };
  for (const Case& each : {Case{float32, 54, -1, 0}, Case{uint8, 301, 0, -1},
                           Case{float32, 22, 0, 8}, Case{float64, 54, 8, -1}}) {
    const Shape shape = batch_of(each.dtype, {each.channels, 37, 37});
    const Tensor from = filled(each.dtype, layout(shape, each.from));
    const auto view_of = [&](const View& storage, Index block) {
      return block > 0 ? ChannelView(storage, each.channels) : ChannelView(storage);
    };
    check(each.dtype, layout(shape, each.to), [&](Index first, Index last, const View& to) {
      reorder(ctx(), view_of(from.view().slice(0, first, last), each.from), view_of(to, each.to));
    });
  }
}

TEST_P(Large, Reductions) {
  const Shape shape = batch_of(int64, {});
  const Tensor x = filled(int8, Layout(shape.append(3)));
  check(int64, Layout(shape), [&](Index first, Index last, const View& to) {
    sum(ctx(), x.view().slice(0, first, last), to, {.axes = {1}});
  });
}

}  // namespace
}  // namespace shoal::test
