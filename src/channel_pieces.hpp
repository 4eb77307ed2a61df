#pragma once

// Cuts the channels into pieces on which blocked operands are ordinary strided views.

#include <functional>
#include <span>
#include <string_view>

#include "shoal/channels.hpp"
#include "src/scalar.hpp"

namespace shoal {

/// The channels first + i * steps[0] + j * steps[1] + ..., for (i, j, ...) within `extents`.
struct ChannelPiece {
  Index first = 0;
  Shape extents;
  Shape steps;
};

using PieceWork = std::function<void(std::span<const ConstView> inputs, const View& output)>;

/// Calls `work` on views of one shape that together cover the operands, and zeroes the output's
/// padding. The inputs, one or two, broadcast to the output's shape; those of shape () stay so.
void for_each_piece(Context& ctx, std::string_view op, std::span<const ConstChannelView> inputs,
                    const ChannelView& output, const PieceWork& work);

/// Zeroes the lanes that pad the last block, if there are any.
void zero_padding(Context& ctx, const ChannelView& operand);

/// Copies between operands of one shape and dtype, of which at least one is blocked.
void copy_pieces(Context& ctx, std::string_view op, const ConstChannelView& from,
                 const ChannelView& to);

}  // namespace shoal
