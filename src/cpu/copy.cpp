#include "src/cpu/copy.hpp"

#include <cstddef>
#include <cstring>

#include "src/cpu/move.hpp"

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
  constexpr Index kTileBytes = 16 << 10;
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
  if (tiles.transposes(Move::kFrom)) {
    tiles.follow(Move::kTo, 64, kTileBytes / size);
    tiles.follow(Move::kFrom, 64, kTileBytes / size);
  }
  tiles.fill(kTileBytes / size);
  share_out(threads, tiles.count(), [&](Index first, Index last) {
    PlanPerShape<Move> moves;
    tiles.for_each(first, last, [&](const Tile& tile) {
      const auto plan = [&] { return Move(set, size, tiles.box(tile.cuts)); };
      moves.get(tile.cuts, plan)(source(tile.offsets), target(tile.offsets));
    });
  });
}

}  // namespace shoal::cpu
