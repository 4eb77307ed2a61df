#include "shoal/channels.hpp"

#include <algorithm>

#include "shoal/tensor.hpp"
#include "src/channel_pieces.hpp"
#include "src/fail.hpp"
#include "src/scalar.hpp"

namespace shoal {
namespace {

void check_has_channels(std::string_view op, const Shape& shape) {
  if (shape.rank() < 2) fail(op, "shape {} needs a batch and a channel axis", to_string(shape));
}

/// `order` lists the axes, innermost first.
Layout pitched(std::string_view op, const Shape& shape, const Shape& order,
               const Strides& pitches) {
  if (!pitches.empty() && pitches.rank() != shape.rank() - 1) {
    fail(op, "shape {} needs {} pitches, but got {}", to_string(shape), shape.rank() - 1,
         to_string(pitches));
  }
  static_cast<void>(shape.count());  // Refuses extents whose products would overflow.
  Strides strides = shape;
  Index least = 1;
  for (int place = 0; place < shape.rank(); ++place) {
    const auto axis = static_cast<int>(order[place]);
    strides[axis] = place == 0 || pitches.empty() ? least : pitches[place - 1];
    if (strides[axis] < least) {
      fail(op, "the pitches {} are too small for shape {}: {} must be at least {}",
           to_string(pitches), to_string(shape), strides[axis], least);
    }
    least = Shape(strides[axis], std::max<Index>(shape[axis], 1)).count();
  }
  return {shape, strides};
}

/// From the last axis down to `first`.
Shape descending(int rank, int first) {
  Shape axes;
  for (int axis = rank - 1; axis >= first; --axis) axes.push_back(axis);
  return axes;
}

}  // namespace

Layout channels_first(const Shape& shape, const Strides& pitches) {
  check_has_channels("channels_first", shape);
  return pitched("channels_first", shape, descending(shape.rank(), 0), pitches);
}

Layout channels_last(const Shape& shape, const Strides& pitches) {
  check_has_channels("channels_last", shape);
  return pitched("channels_last", shape, Shape(1).append(descending(shape.rank(), 2)).append(0),
                 pitches);
}

Layout channel_blocks(const Shape& shape, std::int64_t block, BlockOrder order) {
  check_has_channels("channel_blocks", shape);
  if (block < 1) fail("channel_blocks", "the block size is {}, but must be positive", block);
  static_cast<void>(Shape(shape[1], block).count());
  Shape storage = shape.append(block);
  storage[1] = ceil_div(shape[1], block);
  const Shape outer = order == BlockOrder::batch_first ? Shape(1, 0) : Shape(0, 1);
  return pitched("channel_blocks", storage, descending(storage.rank(), 2).append(outer), {});
}

Shape detail::unblocked_shape(const Shape& storage, std::int64_t channels) {
  if (storage.rank() < 3 || storage.back() < 1) {
    fail("ChannelView", "the storage has shape {}, but must be (batch, blocks, ..., block)",
         to_string(storage));
  }
  const Index room = storage[1] * storage.back();
  if (channels < 0 || channels > room || channels <= room - storage.back()) {
    fail("ChannelView", "{} channels do not make {} blocks of {}", channels, storage[1],
         storage.back());
  }
  Shape shape = storage.axes(0, storage.rank() - 1);
  shape[1] = channels;
  return shape;
}

std::int64_t detail::blocked_offset(const Layout& storage, std::int64_t channels,
                                    const Shape& index) {
  // The padding is inside the storage, but outside the shape.
  static_cast<void>(Layout(unblocked_shape(storage.shape(), channels)).offset(index));
  const Index block = storage.shape().back();
  Shape place = index.append(index[1] % block);
  place[1] /= block;
  return storage.offset(place);
}

void reorder(Context& ctx, const ConstChannelView& from, const ChannelView& to) {
  if (from.shape() != to.shape() || from.dtype() != to.dtype()) {
    fail("reorder", "the source is {} {}, but the destination is {} {}", name_of(from.dtype()),
         to_string(from.shape()), name_of(to.dtype()), to_string(to.shape()));
  }
  if (!from.is_blocked() && !to.is_blocked()) {
    copy(ctx, from.storage(), to.storage());
    return;
  }
  copy_pieces(ctx, "reorder", from, to);
}

}  // namespace shoal
