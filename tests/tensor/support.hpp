#pragma once

// Tensors of every dtype by value, in random layouts, on the device under test.

#include <gtest/gtest.h>

#include <complex>
#include <cstdint>
#include <random>
#include <vector>

#include "shoal/shoal.hpp"
#include "tests/support/fixture.hpp"

namespace shoal::test {

/// Holds a value of any dtype exactly.
using Wide = long double;
using Value = std::complex<Wide>;
/// In row-major order.
using Values = std::vector<Value>;

/// The value that `dtype` holds for it. Integers wrap.
Value stored_as(DType dtype, Value value);

/// The lowest and highest finite values of a dtype, or of its parts.
std::pair<Wide, Wide> range_of(DType dtype);

Values broadcast(const Values& values, const Shape& from, const Shape& to);

/// Whether each value is within `relative` of its size plus `absolute`. NaN matches NaN, and with
/// no tolerance the signs of real zeros must match too.
testing::AssertionResult match(const Values& got, const Values& expected, Wide relative = 0,
                               Wide absolute = 0);

/// A tensor in fenced memory, whose gaps hold a pattern that is NaN as a float.
class Held {
 public:
  Held(Context& ctx, DType dtype, const Layout& layout, const Values& values, Fence fence);

  [[nodiscard]] const View& view() const { return view_; }
  operator View() const { return view_; }
  operator ConstView() const { return view_; }

  /// Also fails the test if a gap has changed.
  [[nodiscard]] Values values() const;

 private:
  Context* ctx_;
  std::vector<Index> offsets_;
  Tensor memory_;
  View view_;
};

/// Instantiate with SHOAL_TEST_ON_EVERY_CONTEXT.
class TensorTest : public testing::TestWithParam<InstructionSet> {
 public:
  /// Those of this processor, or any one for a GPU.
  static std::vector<InstructionSet> instruction_sets();

 protected:
  static Context make_context(int threads, Algorithm algorithm = Algorithm::automatic);
  Context& ctx() { return ctx_; }

  /// In [lowest, highest].
  Index between(Index lowest, Index highest);
  bool one_in(Index chances) { return between(1, chances) == 1; }
  template <class Range>
  auto any_of(const Range& range) {
    return range[static_cast<std::size_t>(between(0, std::ssize(range) - 1))];
  }

  /// Of up to `most_axes` axes and about `most` elements. Short axes are as likely as long ones.
  Shape random_shape(Index most, int most_axes = 5);
  /// Often packed row-major; otherwise permuted, padded, stepped or reversed.
  Layout random_layout(const Shape& shape);
  /// With `extremes`, many are NaN, infinite, zero of either sign, or at the ends of the range.
  Values random_values(DType dtype, Index count, bool extremes = false);

  /// Without values, the elements too hold the pattern.
  Held held(DType dtype, const Layout& layout, const Values& values = {});
  Held packed(DType dtype, const Shape& shape, const Values& values = {}) {
    return held(dtype, Layout(shape), values);
  }
  Values values_of(const ConstView& view);

 private:
  Context ctx_ = make_context(2);
  /// --gtest_random_seed gives other cases.
  std::mt19937_64 engine_{static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed))};
};

#define SHOAL_TEST_ON_EVERY_CONTEXT(Suite)                                             \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(TensorTest::instruction_sets()), \
                           [](const auto& test) { return std::string(name_of(test.param)); })

}  // namespace shoal::test
