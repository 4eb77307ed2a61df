// Tiles of pixels with all their channels are put together in the L1 cache, in the destination's
// order, and then written whole.

#include "src/cpu/reorder.hpp"

#include <array>
#include <cstring>
#include <optional>

#include "src/cpu/tile_writer.hpp"

namespace shoal::cpu {
namespace {

constexpr int kTo = Move::kTo;
constexpr int kFrom = Move::kFrom;

/// Where an operand keeps its channels. Plain ones are blocks of one.
struct Channels {
  explicit Channels(const ConstChannelView& operand)
      : blocks(operand.storage().shape()[1]),
        block_stride(operand.storage().strides()[1]),
        lanes(operand.is_blocked() ? operand.storage().shape().back() : 1),
        lane_stride(operand.is_blocked() ? operand.storage().strides().back() : 0) {}

  [[nodiscard]] Index offset(Index channel) const {
    return channel / lanes * block_stride + channel % lanes * lane_stride;
  }

  Index blocks, block_stride, lanes, lane_stride;
};

struct Plan {
  using Moves = std::array<std::optional<Move>, kMaxPiecesTogether>;

  /// The destination's side of some pixels, with their padding.
  [[nodiscard]] Nest destination(Nest box) const {
    box.add({to.lanes, {to.lane_stride}});
    box.add({to.blocks, {to.block_stride}});
    return box;
  }

  /// From the source to a packed tile.
  [[nodiscard]] Nest piece_of(Nest box, const ChannelPiece& piece) const {
    const Nest whole = destination(box);
    const auto packed = [&](Index stride) {
      Index inside = 1;
      for (const auto& [extent, strides] : whole.axes) inside *= strides[kTo] < stride ? extent : 1;
      return inside;
    };
    for (int i = 0; i < box.rank; ++i) box.axes[i].strides[kTo] = packed(box.axes[i].strides[kTo]);
    Channels in_tile = to;
    in_tile.block_stride = packed(to.block_stride);
    in_tile.lane_stride = packed(to.lane_stride);
    for (int i = 0; i < piece.extents.rank(); ++i) {
      box.add({piece.extents[i], {in_tile.offset(piece.steps[i]), from.offset(piece.steps[i])}});
    }
    box.origin = {in_tile.offset(piece.first), from.offset(piece.first)};
    return box;
  }

  [[nodiscard]] Moves moves(unsigned cuts) const {
    Moves all;
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      // From plain channels, one piece has all of the last block. Only padding follows it.
      const bool is_padded = from.lanes == 1 && to.lane_stride == 1 && pieces[i].steps[0] == 1;
      all.at(i).emplace(set, size, piece_of(tiles.box(cuts), pieces[i]), is_padded);
    }
    return all;
  }

  InstructionSet set;
  Index size;
  Channels from;
  Channels to;
  std::span<const ChannelPiece> pieces;
  Tiles tiles;
};

}  // namespace

bool reorder_together(const Context& ctx, const ConstChannelView& from, const ChannelView& to,
                      std::span<const ChannelPiece> pieces) {
  constexpr Index kLeastPixels = 16;
  constexpr Index kFewChannels = 16;  // With more, a second visit to the cache costs little.
  const Shape shape = to.shape();
  Nest pixels;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (axis == 1) continue;
    pixels.add({shape[axis], {to.storage().strides()[axis], from.storage().strides()[axis]}});
  }
  pixels = pixels.ordered_by(kTo);
  const auto size = static_cast<Index>(size_of(to.dtype()));
  Plan plan{ctx.instruction_set(), size, Channels(from), Channels(to), pieces, Tiles(pixels)};
  const Index pixel_bytes = plan.to.blocks * plan.to.lanes * size;
  const Index bytes = pixels.count() * pixel_bytes;
  const bool is_far = bytes >= Footprint::kWorthwhileBytes;
  if (!is_far && pixel_bytes > kFewChannels * size) return false;
  if (pixel_bytes * kLeastPixels > TileBuffer::kBytes || plan.to.block_stride < 0 ||
      plan.to.lane_stride < 0) {
    return false;
  }
  plan.tiles.fill(std::max(kLeastPixels, TileBuffer::kBytes / 2 / pixel_bytes));

  const int threads = threads_for(ctx, bytes);
  const bool streams =
      TileWriter::should_stream(plan.set, threads, size, plan.destination(pixels), kTo);
  Footprint footprint;
  for (const ChannelPiece& piece : pieces) {
    if (is_far) footprint.add(size, plan.piece_of(plan.tiles.box(), piece), kFrom);
  }
  const auto source = [&](const Tile& tile) {
    return static_cast<const std::byte*>(from.storage().data()) + tile.offsets[kFrom] * size;
  };
  share_out(threads, plan.tiles.count(), [&](Index first, Index last) {
    TileWriter writer(plan.set, size, kTo, streams);
    PlanPerShape<Plan::Moves> moves;
    std::optional<unsigned> zeroed_for;
    plan.tiles.for_each_and_later(first, last, [&](const Tile& tile, const Tile& later) {
      // The padding stays zero until a tile of another shape overwrites it.
      if (zeroed_for != tile.cuts) std::memset(writer.buffer(), 0, tile.count * pixel_bytes);
      zeroed_for = tile.cuts;
      Lookahead ahead = footprint.at(source(later));
      Lookahead rest = ahead.split();
      for (const auto& move : moves.get(tile.cuts, [&] { return plan.moves(tile.cuts); })) {
        if (move) (*move)(source(tile), writer.buffer(), ahead);
      }
      ahead.finish();
      writer.prepare(tile.cuts,
                     [&] { return track_alone(plan.destination(plan.tiles.box(tile.cuts)), kTo); });
      writer.write(static_cast<std::byte*>(to.storage().data()) + tile.offsets[kTo] * size, rest);
    });
  });
  return true;
}

}  // namespace shoal::cpu
