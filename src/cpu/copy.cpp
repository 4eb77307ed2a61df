#include "src/cpu/copy.hpp"

#include <cstddef>
#include <cstring>

#include "src/cpu/tile_writer.hpp"

namespace shoal::cpu {

void copy(const Context& ctx, const ConstView& from, const View& to) {
  const auto size = static_cast<Index>(size_of(from.dtype()));
  Nest nest;
  for (int axis = from.rank() - 1; axis >= 0; --axis) {
    nest.add({from.shape()[axis], {to.strides()[axis], from.strides()[axis]}});
  }
  copy_nest(ctx.instruction_set(), threads_for(ctx, from.count() * size), size, nest, from.data(),
            to.data());
}

void copy_nest(InstructionSet set, int threads, Index size, const Nest& axes, const void* from,
               void* to) {
  const Nest nest = axes.ordered_by(Move::kTo);
  const auto source = [&](const Nest::Offsets& at) {
    return static_cast<const std::byte*>(from) + at[Move::kFrom] * size;
  };
  const auto target = [&](const Nest::Offsets& at) {
    return static_cast<std::byte*>(to) + at[Move::kTo] * size;
  };
  if (is_packed(nest, Move::kTo) && is_packed(nest, Move::kFrom)) {
    share_out(threads, nest.count(), [&](Index first, Index last) {
      std::memcpy(target(nest.origin) + first * size, source(nest.origin) + first * size,
                  static_cast<std::size_t>((last - first) * size));
    });
    return;
  }

  Tiles tiles(nest);
  const bool is_far = nest.count() * size >= Footprint::kWorthwhileBytes;
  tiles.cross(Move::kTo, {Move::kFrom}, is_far && size > 1 ? 32 : 64, size,
              TileBuffer::kBytes / size);
  Footprint footprint;
  if (is_far) {
    footprint.add(size, tiles.box(), Move::kFrom);
  } else {
    tiles.fill(TileBuffer::kBytes / size);
  }
  const bool streams = TileWriter::should_stream(set, threads, size, nest, Move::kTo);
  share_out(threads, tiles.count(), [&](Index first, Index last) {
    PlanPerShape<Move> moves;
    TileWriter writer(set, size, Move::kTo, streams);
    tiles.for_each_and_later(first, last, [&](const Tile& tile, const Tile& later) {
      const auto box = [&] { return tiles.box(tile.cuts); };
      const Move& move = moves.get(tile.cuts, [&] {
        return streams ? Move::gather(set, size, box(), Move::kFrom) : Move(set, size, box());
      });
      Lookahead ahead = footprint.at(source(later.offsets));
      Lookahead rest = streams ? ahead.split() : Lookahead();
      move(source(tile.offsets), streams ? writer.buffer() : target(tile.offsets), ahead);
      ahead.finish();
      if (!streams) return;
      writer.prepare(tile.cuts, box);
      writer.write(target(tile.offsets), rest);
    });
  });
}

}  // namespace shoal::cpu
