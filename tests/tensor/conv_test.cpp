// Convolution on every kernel, against its definition.

#include <algorithm>
#include <array>

#include "tests/support/device.hpp"
#include "tests/tensor/support.hpp"

namespace shoal::test {
namespace {

using enum DType;

/// Shapes are channels first, and the options' lists are complete.
struct Problem {
  Shape x;
  Shape w;
  ConvOptions options;

  [[nodiscard]] int rank() const { return x.rank() - 2; }

  [[nodiscard]] Shape y() const {
    Shape shape{x[0], w[0]};
    for (int i = 0; i < rank(); ++i) {
      const Index room = x[i + 2] + options.pad[i] + options.pad[rank() + i] -
                         (w[i + 2] - 1) * options.dilation[i] - 1;
      shape.push_back(room / options.stride[i] + 1);
    }
    return shape;
  }
};

/// For each tap and each pixel of y: the pixel of x that is read, or -1 for padding.
std::vector<Index> pixels_read(const Problem& p) {
  const Shape y = p.y();
  const auto spatial = [](const Shape& shape) { return shape.axes(2, shape.rank()).count(); };
  std::vector<Index> read;
  for (Index pair = 0, pixels = spatial(y); pair < spatial(p.w) * pixels; ++pair) {
    Index tap = pair / pixels;
    Index pixel = pair % pixels;
    Index place = 0;
    Index step = 1;
    for (int i = p.rank() - 1; i >= 0 && place >= 0; --i) {
      const Index at = pixel % y[i + 2] * p.options.stride[i] +
                       tap % p.w[i + 2] * p.options.dilation[i] - p.options.pad[i];
      place = at >= 0 && at < p.x[i + 2] ? place + at * step : -1;
      step *= p.x[i + 2];
      pixel /= y[i + 2];
      tap /= p.w[i + 2];
    }
    read.push_back(place);
  }
  return read;
}

/// Exact, for the small integers that the tests use.
Values reference(const Problem& p, const Values& x, const Values& w, const Values& bias) {
  const Index pixels = p.y().axes(2, p.rank() + 2).count();
  const Index x_pixels = p.x.axes(2, p.rank() + 2).count();
  const Index taps = p.w.axes(2, p.rank() + 2).count();
  const std::vector<Index> read = pixels_read(p);
  std::vector<double> inputs(x.size());
  std::ranges::transform(x, inputs.begin(), [](Value value) { return value.real(); });
  Values y;
  for (Index plane = 0; plane < p.x[0] * p.w[0]; ++plane) {
    const Index filter = plane % p.w[0];
    const Index first_channel =
        plane / p.w[0] * p.x[1] + filter / (p.w[0] / p.options.groups) * p.w[1];
    std::vector<double> sums(pixels, bias.empty() ? 0 : static_cast<double>(bias[filter].real()));
    for (Index term = 0; term < p.w[1] * taps; ++term) {
      const auto weight = static_cast<double>(w[filter * p.w[1] * taps + term].real());
      const double* const channel = inputs.data() + (first_channel + term / taps) * x_pixels;
      const Index* const places = read.data() + term % taps * pixels;
      for (Index i = 0; i < pixels; ++i) sums[i] += places[i] < 0 ? 0 : weight * channel[places[i]];
    }
    for (const double sum : sums) y.emplace_back(p.options.relu && sum < 0 ? 0 : sum);
  }
  return y;
}

View channels_moved_last(const View& view) {
  Shape axes{0};
  for (int axis = 2; axis < view.rank(); ++axis) axes.push_back(axis);
  return view.permute(axes.append(1));
}

class Conv : public TensorTest {
 protected:
  Problem random_problem(int rank, Index longest) {
    const Index groups = any_of(std::array{1, 1, 1, 2, 3, 19});
    const bool is_wide = groups < 19 && one_in(2);
    const Index inputs = is_wide ? between(4, 20) : between(one_in(20) ? 0 : 1, 3);
    const Index outputs = is_wide ? between(9, 20) : between(1, 7);
    Problem p{{between(1, 3), groups * inputs},
              {groups * outputs, inputs},
              {.groups = groups, .relu = one_in(3)}};
    Shape after;
    for (int i = 0; i < rank; ++i) {
      p.w.push_back(between(1, rank == 1 ? 9 : 3));
      p.options.stride.push_back(one_in(2) ? 1 : between(2, 4));
      p.options.dilation.push_back(one_in(2) ? 1 : between(2, one_in(4) ? 9 : 3));
      p.options.pad.push_back(between(0, one_in(6) ? 5 : 1));
      after.push_back(between(0, one_in(6) ? 5 : 1));
      const Index shortest = std::max<Index>(
          (p.w.back() - 1) * p.options.dilation[i] + 1 - p.options.pad[i] - after[i], 0);
      p.x.push_back(shortest + between(0, i == rank - 1 ? longest : 6));
    }
    p.options.pad = p.options.pad.append(after);
    return p;
  }

  Values integers(Index count) {
    Values values(count);
    for (Value& value : values) value = static_cast<Wide>(between(-9, 9));
    return values;
  }

  /// `form` 0 and 1 are packed, with channels first and last, and -1 is column-major. Any other is
  /// random.
  void check(Context& on, DType dtype, const Problem& p, Index form) {
    const auto layout = [&](const Shape& shape) {
      if (form < 0) return Layout::column_major(shape);
      if (form < 2) return form == 0 ? channels_first(shape) : channels_last(shape);
      return one_in(3) ? channels_last(shape) : random_layout(shape);
    };
    Values x_values = integers(p.x.count());
    if (!x_values.empty() && one_in(3))
      x_values[between(0, p.x.count() - 1)] = any_of(std::array{kNaN, kInfinity});
    const Values w_values = integers(p.w.count());
    const Values bias_values = integers(one_in(3) ? 0 : p.w[0]);
    // Blocks are reached by reorder(), which has tests of its own.
    const auto block = [&] { return form > 1 && one_in(3) ? any_of(std::array{1, 3, 4, 16}) : 0; };
    const std::array blocks{block(), block()};
    const Held x = held(dtype, layout(p.x), x_values);
    const Held w = held(dtype, layout(p.w), w_values);
    const Held bias = held(dtype, random_layout({p.w[0]}), bias_values);
    const Held y = held(dtype, layout(p.y()));
    ConvOptions options = p.options;
    if (!bias_values.empty()) options.bias = bias;
    options.channels_last = blocks[0] + blocks[1] == 0 && one_in(3);
    const auto operand = [&](const View& plain, Index size) -> ChannelView {
      if (size == 0) return options.channels_last ? channels_moved_last(plain) : plain;
      const Layout usual = channel_blocks(plain.shape(), size);
      storage_.push_back(held(dtype, one_in(2) ? usual : random_layout(usual.shape())));
      return {storage_.back(), plain.shape()[1]};
    };
    const ChannelView from = operand(x, blocks[0]);
    const ChannelView to = operand(y, blocks[1]);
    if (from.is_blocked()) reorder(on, x, from);
    if (one_in(3)) {
      ConvPlan plan(on, dtype, from.shape(), p.w, options);
      plan.set_weights(on, w);
      plan.run(on, from, to);
    } else {
      conv(on, from, w, to, options);
    }
    if (to.is_blocked()) reorder(on, to, y);
    on.synchronize();
    storage_.clear();
    EXPECT_TRUE(match(y.values(), reference(p, x_values, w_values, bias_values), 0, 1e-30))
        << name_of(dtype) << to_string(p.x) << to_string(x.view().strides()) << to_string(p.w)
        << " stride " << to_string(options.stride) << " pad " << to_string(options.pad)
        << " dilation " << to_string(options.dilation) << " into " << to_string(y.view().strides());
  }

  Values along_a_line(const Values& x, const Values& w, const ConvOptions& options) {
    const Held line = packed(float32, {1, 1, x.size()}, x);
    const Held kernel = packed(float32, {1, 1, w.size()}, w);
    return values_of(conv(ctx(), line, kernel, options));
  }

 private:
  std::vector<Held> storage_;
};
SHOAL_TEST_ON_EVERY_CONTEXT(Conv);

TEST_P(Conv, AnyShapesStridesAndOptions) {
  for (int trial = 0; trial < (is_simulated() ? 90 : 400); ++trial) {
    const int rank = 1 + trial % 3;
    const Algorithm algorithm =
        any_of(std::array{Algorithm::automatic, Algorithm::vendor, Algorithm::native});
    Context on = make_context(2, tests_cuda() ? algorithm : Algorithm::automatic);
    check(on, one_in(2) ? float32 : float64, random_problem(rank, rank == 1 ? 90 : 24),
          between(0, 3));
  }
}

TEST_P(Conv, OverManyTiles) {
  const Index n = is_simulated() ? 1 : 3;
  const auto problem = [](const Shape& x, const Shape& w, Index stride, Index groups) {
    Problem p{x, w, {.groups = groups, .relu = stride > 1}};
    for (int i = 0; i < p.rank(); ++i) {
      p.options.stride.push_back(stride);
      p.options.dilation.push_back(1);
      p.options.pad = p.options.pad.append({1, 1});
    }
    return p;
  };
  for (const Problem& p : {problem({2, 1, 25 * n, 1100}, {1, 1, 5, 3}, 1, 1),
                           problem({1, 2, 20'001 * n}, {3, 2, 4}, 2, 1),
                           problem({1, 1, 13 * n, 43, 50}, {1, 1, 3, 3, 3}, 1, 1),
                           problem({5 * n, 35, 9, 17}, {35, 1, 3, 3}, 1, 35),
                           problem({2, 16, 23 * n, 71}, {24, 16, 3, 3}, 1, 1),
                           problem({1, 18, 15 * n, 601}, {18, 9, 2, 3}, 2, 2),
                           problem({37 * n, 17, 7, 7}, {19, 17, 3, 3}, 1, 1)}) {
    for (const DType dtype : {float32, float64}) check(ctx(), dtype, p, between(0, 1));
  }
}

TEST_P(Conv, AnInterleavedBatch) {
  for (int trial = 0; trial < (is_simulated() ? 3 : 18); ++trial) {
    Problem p = random_problem(1 + trial % 3, 5);
    p.x[0] = trial % 6 == 0 ? 150 : between(13, 32);
    check(ctx(), one_in(2) ? float32 : float64, p, -1);
  }
}

TEST_P(Conv, ManyGroupsOfManyChannels) {
  const ConvOptions options{.stride = {1, 1}, .pad = {1, 1, 1, 1}, .dilation = {1, 1}, .groups = 9};
  for (int trial = 0; trial < (is_simulated() ? 1 : 6); ++trial)
    check(ctx(), float32, {{is_simulated() ? 1 : 3, 9 * 32, 6, 7}, {9 * 32, 32, 3, 3}, options},
          trial % 2 * 2);
}

TEST_P(Conv, OneVectorOfFiltersOnAnyNumberOfPixels) {
  for (int trial = 0; trial < (is_simulated() ? 2 : 12); ++trial) {
    const ConvOptions options{
        .stride = {1, between(1, 2)}, .pad = {1, 0, 0, 1}, .dilation = {1, 1}};
    const Problem p{
        {between(1, 3), 3, between(9, 20), between(19, 30)}, {4 << trial % 3, 3, 2, 3}, options};
    check(ctx(), trial % 2 == 0 ? float32 : float64, p, 1);
  }
}

TEST_P(Conv, KernelsOfOneTap) {
  for (int trial = 0; trial < (is_simulated() ? 4 : 24); ++trial) {
    const Index stride = one_in(4) ? 2 : 1;
    const Index groups = one_in(4) ? 2 : 1;
    const Index inputs = between(3, 24);
    const Problem p{
        {between(1, 3), groups * inputs, between(1, 40), any_of(std::array{1, 7, 16, 33})},
        {groups * between(5, 70), inputs, 1, 1},
        {.stride = {stride, stride},
         .pad = {0, 0, 0, 0},
         .dilation = {1, 1},
         .groups = groups,
         .relu = one_in(2)}};
    check(ctx(), one_in(3) ? float64 : float32, p, between(0, 2));
  }
  const ConvOptions plain{.stride = {1}, .pad = {0, 0}, .dilation = {1}};
  for (const Index form : {0, 2, 2, 2})
    check(ctx(), form == 0 ? float32 : float64, {{37, 20, 1}, {between(3, 40), 20, 1}, plain},
          form);
}

TEST_P(Conv, ChannelsLastWithWidePaddingAndLongSums) {
  for (int trial = 0; trial < (is_simulated() ? 3 : 24); ++trial) {
    // Most outputs read no padding, as the kernel in vectors of filters requires.
    Problem p = random_problem(1 + trial % 2, 9);
    p.options.groups = between(1, 2);
    p.w[0] = p.options.groups * between(16, 70);
    p.w[1] = between(1, 5);
    p.x[1] = p.options.groups * p.w[1];
    for (int i = 0; i < p.rank(); ++i)
      p.x[i + 2] += 8 * (p.options.pad[i] + p.options.pad[p.rank() + i]);
    check(ctx(), one_in(3) ? float64 : float32, p, 1);
  }
  if (is_simulated()) return;
  const ConvOptions relu{.stride = {1}, .pad = {1, 1}, .dilation = {1}, .relu = true};
  check(ctx(), float32, {{3, 270, 1500}, {48, 270, 3}, relu}, 1);
}

TEST_P(Conv, FewChannelsGiveTheSameBitsInEveryLayout) {
  for (const Shape& shape : {Shape{2, 3, 20, 37}, Shape{16, 3, 5, 6}}) {
    const Values values = random_values(float32, shape.count());
    const Index filters = shape[0] == 2 ? 19 : 16;
    const Values weights = random_values(float32, filters * 27);
    const auto result = [&](Layout (*layout)(const Shape&)) {
      const Held w = held(float32, layout({filters, 3, 3, 3}), weights);
      return values_of(conv(ctx(), held(float32, layout(shape), values), w, {.pad = {1}}));
    };
    const Values first = result([](const Shape& of) { return Layout(of); });
    EXPECT_TRUE(match(result([](const Shape& of) { return channels_last(of); }), first));
    EXPECT_TRUE(match(result([](const Shape& of) { return Layout::column_major(of); }), first));
  }
}

TEST_P(Conv, ABlockedOutputIsPaddedWithZeros) {
  const Held x = held(float64, channel_blocks({1, 1, 2}, 2), {1, kNaN, 2, kNaN});
  const Held w = packed(float64, {3, 1, 1}, {1, 10, 100});
  const Held y = held(float64, channel_blocks({1, 3, 2}, 4));
  conv(ctx(), {x, 1}, w, {y, 3});
  EXPECT_TRUE(match(y.values(), {1, 10, 100, 0, 2, 20, 200, 0}));
  EXPECT_TRUE(refuses([&] { conv(ctx(), {x, 1}, w, {y, 4}); },
                      "y has shape (1, 4, 2), but must have shape (1, 3, 2)"));
  EXPECT_TRUE(refuses([&] { conv(ctx(), {y, 1}, w, {y, 3}); }, "y overlaps x"));
  const View repeated = y.view().slice(2, 0, 1).broadcast_to(y.view().shape());
  EXPECT_TRUE(refuses([&] { conv(ctx(), {x, 1}, w, {repeated, 3}); }, "y overlap each other"));
  EXPECT_TRUE(refuses([&] { conv(ctx(), {x, 1}, w, {y, 3}, {.channels_last = true}); },
                      "channels_last is set"));
}

TEST_P(Conv, APlanKeepsItsOwnWeightsAndReadsTheBiasAtEachRun) {
  const Shape x_shape{2, 16, 5, 5};
  const Tensor w(ctx(), float32, Shape{32, 16, 3, 3});
  const Tensor bias(ctx(), float32, Shape{32});
  ConvPlan plan(ctx(), float32, x_shape, w.shape(), {.bias = bias});
  const Tensor y(ctx(), float32, plan.output_layout());
  const Held own_x = held(float32, plan.input_layout(), Values(x_shape.count(), 1));
  const Held other_x = packed(float32, x_shape, Values(x_shape.count(), 1));
  EXPECT_TRUE(refuses([&] { plan.run(ctx(), own_x, y); }, "the plan has no weights"));
  EXPECT_TRUE(refuses([&] { plan.set_weights(ctx(), bias); }, "w is float32 (32,), but the plan"));
  for (const int weight : {1, 2}) {
    fill(ctx(), w, weight);
    plan.set_weights(ctx(), w);
    fill(ctx(), w, 99);
    for (int run = 0; run < 4; ++run) {
      const Held& x = run % 2 == 0 ? own_x : other_x;
      const Tensor memory =
          fenced_bytes(ctx(), static_cast<Index>(plan.workspace_size(ctx(), x, y)));
      ctx().set_workspace({static_cast<std::byte*>(memory.view().data()),
                           static_cast<std::size_t>(memory.count())});
      fill(ctx(), bias, run);
      plan.run(ctx(), x, y);
      ctx().set_workspace({});
      EXPECT_TRUE(match(values_of(y), Values(y.count(), 144 * weight + run)));
    }
  }
}

TEST_P(Conv, APlansWorkspaceServesKeptWeightsAndPassedOnes) {
  // With so few pixels, the two take different kernels.
  const Held x = packed(float32, {2, 64, 7, 7}, Values(std::size_t{2} * 64 * 49, 1));
  const Held w = packed(float32, {64, 64, 1, 1}, Values(std::size_t{64} * 64, 2));
  const Tensor y(ctx(), float32, channels_last({2, 64, 7, 7}));
  ConvPlan plan(ctx(), float32, x.view().shape(), w.view().shape());
  plan.set_weights(ctx(), w);
  const Tensor memory = fenced_bytes(ctx(), static_cast<Index>(plan.workspace_size(ctx(), x, y)));
  for (const bool passes : {false, true}) {
    fill(ctx(), y, 0);
    ctx().set_workspace(
        {static_cast<std::byte*>(memory.view().data()), static_cast<std::size_t>(memory.count())});
    passes ? plan.run(ctx(), x, w, y) : plan.run(ctx(), x, y);
    ctx().set_workspace({});
    EXPECT_TRUE(match(values_of(y), Values(y.count(), 128)));
  }
}

TEST_P(Conv, SamePadding) {
  EXPECT_TRUE(match(
      along_a_line({1, 2, 3, 4, 5}, {1, 1, 1}, {.auto_pad = AutoPad::same_upper, .dilation = {2}}),
      {4, 6, 9, 6, 8}));
  EXPECT_TRUE(
      match(along_a_line({1, 2, 3}, {1, 10}, {.auto_pad = AutoPad::same_upper}), {21, 32, 3}));
  EXPECT_TRUE(
      match(along_a_line({1, 2, 3}, {1, 10}, {.auto_pad = AutoPad::same_lower}), {10, 21, 32}));
  EXPECT_TRUE(match(
      along_a_line({1, 2, 3, 4}, {1}, {.stride = {2}, .auto_pad = AutoPad::same_lower}), {1, 3}));
}

TEST_P(Conv, APlansLayoutsHoldTensorsExactlyAndTheBiasComesLast) {
  const Shape x_shape{16, 8, 32, 32};
  const Shape w_shape{64, 8, 3, 3};
  const Held x = packed(float32, x_shape, Values(x_shape.count(), 1));
  const Held w = packed(float32, w_shape, Values(w_shape.count(), 1));
  const Held bias = packed(float32, {64}, Values(64, 0.1));
  const ConvPlan plan(ctx(), float32, x_shape, w_shape, {.bias = bias});
  const Tensor own_x(ctx(), float32, plan.input_layout());
  const Tensor own_w(ctx(), float32, plan.weights_layout());
  const Tensor own_y(ctx(), float32, plan.output_layout());
  const Values distinct = random_values(float32, x_shape.count());
  copy(ctx(), packed(float32, x_shape, distinct), own_x);
  EXPECT_TRUE(match(values_of(own_x), distinct));
  const Values filters = random_values(float32, w_shape.count());
  copy(ctx(), packed(float32, w_shape, filters), own_w);
  EXPECT_TRUE(match(values_of(own_w), filters));
  copy(ctx(), x, own_x);
  copy(ctx(), w, own_w);
  const Tensor memory = fenced_bytes(ctx(), static_cast<Index>(plan.workspace_size(ctx())));
  ctx().set_workspace({reinterpret_cast<std::byte*>(memory.data_as<std::uint8_t>()),
                       static_cast<std::size_t>(memory.count())});
  plan.run(ctx(), own_x, own_w, own_y);
  ctx().set_workspace({});
  ASSERT_EQ(own_y.shape(), Shape(16, 64, 30, 30));
  for (const Tensor& y : {own_y, conv(ctx(), x, w, {.bias = bias})}) {
    EXPECT_TRUE(match(values_of(min(ctx(), y)), {72.1}, 0, 1e-5));
    EXPECT_TRUE(match(values_of(max(ctx(), y)), {72.1}, 0, 1e-5));
  }
  EXPECT_TRUE(refuses([&] { plan.run(ctx(), own_x.view().slice(0, 0, 3), own_w, own_y); },
                      "the plan is for float32 (16, 8, 32, 32)"));
}

TEST_P(Conv, WorkspaceIsBoundedWhateverTheBatchAndTheImage) {
  for (const DType dtype : {float32, float64}) {
    for (const Index channels : {1, 64}) {
      const ConvPlan plan(ctx(), dtype, {1000, 4000, 4000, channels}, {channels, channels, 3, 3},
                          {.dilation = {1, 500}, .channels_last = true});
      EXPECT_LT(plan.workspace_size(ctx()), 80 << 20);
      EXPECT_EQ(plan.output_layout().shape(), Shape(1000, 3998, 3000, channels));
    }
  }
}

TEST_P(Conv, Refusals) {
  const auto refused = [&](const Shape& x, const Shape& w, const ConvOptions& options,
                           std::string_view text) {
    return refuses([&] { conv(ctx(), packed(float32, x), packed(float32, w), options); }, text);
  };
  EXPECT_TRUE(
      refused({1, 1, 4}, {1, 1, 3}, {.dilation = {2}},
              "a kernel of 3 with dilation 2 spans 5 values, but the padded input has only 4"));
  EXPECT_TRUE(refused(
      {1, 6, 4}, {4, 2, 3}, {.groups = 3},
      "groups is 3, but must be positive and divide both the 6 channels of x and the 4 filters"));
  EXPECT_TRUE(refused({1, 6, 4}, {4, 2, 3}, {.groups = 0}, "groups is 0"));
  EXPECT_TRUE(
      refused({1, 6, 4}, {4, 2, 3}, {.groups = 2}, "6 channels in 2 groups need 3 on axis 1 of w"));
  EXPECT_TRUE(refused({1, 1, 4}, {1, 1, 3, 3}, {}, "the same 1 to 3 spatial axes"));
  EXPECT_TRUE(refused({1, 1, 4}, {1, 1, 0}, {}, "the kernel has 0 values"));
  EXPECT_TRUE(refused({1, 1, 4}, {1, 1, 3}, {.stride = {0}},
                      "stride is (0,), but its values must be from 1"));
  EXPECT_TRUE(refused({1, 1, 4, 4}, {1, 1, 3, 3}, {.pad = {1, 1}},
                      "pad is (1, 1), but must have 4 values"));
  EXPECT_TRUE(refused({1, 1, 4}, {1, 1, 3}, {.pad = {1}, .auto_pad = AutoPad::same_upper},
                      "auto_pad is given too"));
  const Held bias = packed(float32, {2});
  EXPECT_TRUE(refused({1, 1, 4}, {1, 1, 3}, {.bias = bias},
                      "bias has shape (2,), but must have shape (1,)"));
  const Held x = packed(float32, {1, 1, 4});
  EXPECT_TRUE(refuses([&] { conv(ctx(), x, packed(float32, {1, 1, 1}), x); }, "y overlaps x"));
  EXPECT_EQ(conv(ctx(), packed(float32, {0, 1, 4}), packed(float32, {2, 1, 3})).shape(),
            Shape(0, 2, 2));
}

}  // namespace
}  // namespace shoal::test
