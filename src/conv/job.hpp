#pragma once

// A convolution as plain data. It always has three spatial axes, and is (batch, channels, ...).

#include <array>
#include <cstddef>

#include "shoal/dtype.hpp"
#include "src/nest.hpp"

namespace shoal {

class Context;
class KeptKernels;

struct ConvAxis {
  Index in = 1;
  Index out = 1;
  Index taps = 1;
  Index stride = 1;
  Index dilation = 1;
  /// Before the first value.
  Index pad = 0;

  /// The coordinate that a tap of an output reads. Outside [0, in) it is padding.
  [[nodiscard]] constexpr Index source(Index output, Index tap) const {
    return output * stride + tap * dilation - pad;
  }
  /// Whether each output reads just the input at its own place.
  [[nodiscard]] constexpr bool is_pointwise() const {
    return taps == 1 && stride == 1 && pad == 0 && in == out;
  }
  /// The inputs that this many neighbouring outputs span.
  [[nodiscard]] constexpr Index reach(Index outputs) const {
    return (outputs - 1) * stride + (taps - 1) * dilation + 1;
  }
};

/// How the channels of x or y lie, if they are in blocks. Axis 1 then steps from block to block.
struct ConvBlocks {
  /// 0 if they are not.
  Index size = 0;
  Index lane_stride = 0;

  [[nodiscard]] constexpr Index offset(Index channel, Index stride) const {
    return size == 0 ? channel * stride : channel / size * stride + channel % size * lane_stride;
  }
};

struct ConvJob {
  static constexpr int kSpatial = 3;
  static constexpr int kRank = kSpatial + 2;
  /// One for each axis of an operand.
  using Indices = std::array<Index, kRank>;

  DType dtype = DType::float32;
  Index batch = 1;
  Index groups = 1;
  /// Channels per group.
  Index inputs = 1;
  Index outputs = 1;
  std::array<ConvAxis, kSpatial> axes = {};
  bool relu = false;

  const void* x = nullptr;
  const void* w = nullptr;
  /// Null if there is none.
  const void* bias = nullptr;
  void* y = nullptr;
  Indices x_strides = {};
  Indices w_strides = {};
  Indices y_strides = {};
  Index bias_stride = 0;
  bool has_bias = false;
  ConvBlocks x_blocks = {};
  ConvBlocks y_blocks = {};
  /// Whether it is a plan's, whose weights are the same in every run.
  bool keeps_weights = false;
  /// For those. Null while the job is only measured.
  KeptKernels* kept = nullptr;

  [[nodiscard]] constexpr Index taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
  /// The products in one output.
  [[nodiscard]] constexpr Index terms() const { return inputs * taps(); }
  [[nodiscard]] constexpr Index pixels() const { return axes[0].out * axes[1].out * axes[2].out; }
  [[nodiscard]] constexpr Index element_size() const { return static_cast<Index>(size_of(dtype)); }

  /// Whether the channels of a group are too few to make matrix products pay.
  [[nodiscard]] constexpr bool has_few_channels() const {
    return outputs <= 4 || inputs * outputs <= 64;
  }
};

/// The weights as a copy to packed memory: track 0 is the copy and track 1 is w. Each filter keeps
/// its channels outermost, or has them innermost.
Nest weights_to_packed(const ConvJob& job, bool channels_last);

namespace cpu {
bool prefers_channels_last(const Context& ctx, const ConvJob& job);
std::size_t workspace_size(const Context& ctx, const ConvJob& job);
void run(const Context& ctx, const ConvJob& job, std::byte* workspace);
}  // namespace cpu

namespace cuda {
std::size_t workspace_size(const Context& ctx, const ConvJob& job);
void run(const Context& ctx, const ConvJob& job, std::byte* workspace);
}  // namespace cuda

}  // namespace shoal
