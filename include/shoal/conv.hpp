#pragma once

// Convolution in 1, 2 and 3 dimensions, as ONNX's Conv defines it.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "shoal/channels.hpp"
#include "shoal/op.hpp"

namespace shoal {

/// The "same" forms pad so that an axis of n values gives ceil(n / stride). An odd total puts the
/// extra zero at the end (upper) or at the beginning (lower).
enum class AutoPad : std::uint8_t { none, same_upper, same_lower };

/// A list may be one value for all axes, or empty for the default.
struct ConvOptions {
  /// One value for each output channel, added after the sum.
  std::optional<ConstView> bias = std::nullopt;
  Shape stride = {};
  /// Zeros before each spatial axis, and then zeros after each.
  Shape pad = {};
  AutoPad auto_pad = AutoPad::none;
  Shape dilation = {};
  /// Channels of x and of y are cut into this many groups, which are convolved apart.
  std::int64_t groups = 1;
  /// Replaces negative results by 0. NaN stays.
  bool relu = false;
  /// Says that the axes of x and y are (batch, spatial axes..., channels).
  bool channels_last = false;
};

/// y[n, m, i] = bias[m] + the sum over c and k of w[m, c, k] x[n, c, i stride + k dilation - pad].
/// The kernel is not flipped. Shapes: (N, C, spatial...), (M, C / groups, kernel...) -> (N, M,
/// ...). For float32 and float64, in any strides. `y` overlaps no input. Either `x` or `y`
/// may be channel-blocked, or both, unless the options say `channels_last`.
void conv(Context& ctx, const ConstChannelView& x, const ConstView& w, const ChannelView& y,
          const ConvOptions& options = {});
Tensor conv(Context& ctx, const ConstView& x, const ConstView& w, const ConvOptions& options = {});

/// A checked convolution that is run many times. It names the layouts in which the context runs it
/// fastest. Allocate tensors in them, and fill and read those with copy(); any others work too.
class ConvPlan {
 public:
  /// Keeps the view of the bias, whose values are read at each run.
  ConvPlan(const Context& ctx, DType dtype, const Shape& x, const Shape& w,
           const ConvOptions& options = {});

  [[nodiscard]] const Layout& input_layout() const { return input_; }
  [[nodiscard]] const Layout& weights_layout() const { return weights_; }
  [[nodiscard]] const Layout& output_layout() const { return output_; }

  /// For operands in those layouts.
  [[nodiscard]] std::size_t workspace_size(const Context& ctx) const;
  /// For `x` and `y` in any others. No data is read.
  [[nodiscard]] std::size_t workspace_size(const Context& ctx, const ConstChannelView& x,
                                           const ConstChannelView& y) const;

  /// The operands have the plan's dtype and shapes.
  void run(Context& ctx, const ConstChannelView& x, const ConstView& w, const ChannelView& y) const;

  /// Keeps a copy of the weights on the context's device, in place of any earlier one.
  void set_weights(Context& ctx, const ConstView& w);
  /// With those weights. The first run on a pair of layouts makes their kernel, and brings the
  /// weights to its form. Later runs reuse both. Threads may share a plan, but not a context.
  void run(Context& ctx, const ConstChannelView& x, const ChannelView& y) const;

 private:
  struct Weights;

  void check(const ConstChannelView& x, const ConstView& w) const;

  ConvOptions options_;
  DType dtype_;
  Layout input_;
  Layout weights_;
  Layout output_;
  std::shared_ptr<Weights> kept_;
};

/// Its inputs are x, w and, if there is one, the bias.
const Op& conv_op();
/// All but the bias.
Options to_options(const ConvOptions& options);

}  // namespace shoal
