#pragma once

#include <span>

#include "src/channel_pieces.hpp"

namespace shoal::cpu {

inline constexpr int kMaxPiecesTogether = 4;

/// Copies all pieces of the channels and zeroes the padding in one pass over memory, where copying
/// them in turn would visit the same cache lines again. Returns false, having done nothing, if that
/// would not pay, or a tile cannot hold every channel of several pixels.
bool reorder_together(const Context& ctx, const ConstChannelView& from, const ChannelView& to,
                      std::span<const ChannelPiece> pieces);

}  // namespace shoal::cpu
