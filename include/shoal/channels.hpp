#pragma once

// Layouts of images and fields. Whatever the order in memory, the axes are always (batch, channels,
// spatial axes...).

#include <concepts>
#include <cstdint>
#include <optional>

#include "shoal/op.hpp"

namespace shoal {

/// NCHW, and its like in any number of spatial axes. `pitches` are the strides of all axes but the
/// contiguous one, innermost first: for NCHW, those of H, C and N. Without them it is packed.
Layout channels_first(const Shape& shape, const Strides& pitches = {});

/// NHWC, whose pitches are the strides of W, H and N.
Layout channels_last(const Shape& shape, const Strides& pitches = {});

/// The outermost axis of a blocked layout.
enum class BlockOrder : std::uint8_t {
  batch_first,  ///< As in oneDNN's nChw8c.
  block_first,  ///< As in MNN's NC4HW4.
};

/// The packed storage (batch, blocks, spatial axes..., block) for channels in blocks of `block`.
Layout channel_blocks(const Shape& shape, std::int64_t block,
                      BlockOrder order = BlockOrder::batch_first);

namespace detail {
Shape unblocked_shape(const Shape& storage, std::int64_t channels);
std::int64_t blocked_offset(const Layout& storage, std::int64_t channels, const Shape& index);
}  // namespace detail

/// A view whose channels may be in blocks. Any plain view converts to one. Use the aliases
/// ChannelView and ConstChannelView.
template <class Void>
class BasicChannelView {
 public:
  template <std::convertible_to<BasicView<Void>> Array>
  BasicChannelView(const Array& plain) : storage_(static_cast<BasicView<Void>>(plain)) {}

  /// `storage` has the shape that channel_blocks() gives, and any strides. Lanes of the last block
  /// from `channels` on are padding: they are ignored, and outputs get zeros there.
  BasicChannelView(const BasicView<Void>& storage, std::int64_t channels)
      : storage_(storage), channels_(channels) {
    detail::unblocked_shape(storage.shape(), channels);
  }

  template <class Other>
    requires(std::is_const_v<Void> && !std::is_const_v<Other>)
  BasicChannelView(const BasicChannelView<Other>& other) : storage_(other.storage()) {
    if (other.is_blocked()) channels_ = other.shape()[1];
  }

  [[nodiscard]] const BasicView<Void>& storage() const { return storage_; }
  [[nodiscard]] bool is_blocked() const { return channels_.has_value(); }
  [[nodiscard]] DType dtype() const { return storage_.dtype(); }

  /// (batch, channels, spatial axes...).
  [[nodiscard]] Shape shape() const {
    return channels_ ? detail::unblocked_shape(storage_.shape(), *channels_) : storage_.shape();
  }

  /// Of a coordinate in shape(), from storage().data().
  [[nodiscard]] std::int64_t offset(const Shape& index) const {
    return channels_ ? detail::blocked_offset(storage_.layout(), *channels_, index)
                     : storage_.layout().offset(index);
  }

 private:
  BasicView<Void> storage_;
  std::optional<std::int64_t> channels_;
};

using ChannelView = BasicChannelView<void>;
using ConstChannelView = BasicChannelView<const void>;

/// Copies between any two layouts of one shape and dtype, blocked or not. Gaps between the
/// elements of `to` are left as they are.
void reorder(Context& ctx, const ConstChannelView& from, const ChannelView& to);

/// The order of an array's own axes, as in a file. Any number of spatial axes may stand for H, W.
enum class ImageFormat : std::uint8_t {
  nchw,     ///< (N, C, H, W).
  nhwc,     ///< (N, H, W, C).
  nchwxc,   ///< (N, blocks, H, W, block), for a block of any size.
  ncxhwx,   ///< (blocks, N, H, W, block), likewise.
  nchw8c,   ///< nchwxc in blocks of 8,
  nchw16c,  ///< or of 16.
  nc4hw4,   ///< ncxhwx in blocks of 4.
};

struct ReorderOptions {
  ImageFormat from = ImageFormat::nchw;
  ImageFormat to = ImageFormat::nchw;
  /// The size of y's blocks, if `to` leaves it open.
  std::int64_t block = 0;
  /// Needed if x is blocked, since its shape does not tell channels from padding.
  std::int64_t channels = 0;
};

/// The same copy as an op, for arrays whose shapes follow their formats.
void reorder(Context& ctx, const ConstView& x, const View& y, const ReorderOptions& options);
Tensor reorder(Context& ctx, const ConstView& x, const ReorderOptions& options);

const Op& reorder_op();
Options to_options(const ReorderOptions& options);

}  // namespace shoal
