#include "src/channel_pieces.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "shoal/convert.hpp"
#include "shoal/tensor.hpp"
#include "src/call.hpp"
#include "src/cpu/reorder.hpp"
#include "src/fail.hpp"
#include "src/overlap.hpp"
#include "src/scalar.hpp"

namespace shoal {
namespace {

using Piece = ChannelPiece;

/// 0 if the channels are evenly spaced, as a single one is.
Index block_of(const ConstChannelView& operand) {
  return operand.is_blocked() && operand.shape()[1] > 1 ? operand.storage().shape().back() : 0;
}

ConstView view_of(const ConstChannelView& operand, const Shape& shape, const Piece& piece) {
  const ConstView& storage = operand.storage();
  if (storage.rank() == 0) return storage;
  const Index block = block_of(operand);
  // With the first lane of each block standing for it, broadcasting works as on any view.
  Shape own = operand.shape();
  if (block > 0) own[1] = 1;
  const Strides strides =
      Layout(own, storage.strides().axes(0, own.rank())).broadcast_to(shape).strides();
  const auto offset = [&](Index channel) {
    if (block == 0) return channel * strides[1];
    return channel / block * storage.strides()[1] + channel % block * storage.strides().back();
  };
  Strides steps;
  for (const Index step : piece.steps) steps.push_back(offset(step));
  const auto around = [](const Shape& whole, const Shape& channels) {
    return whole.axes(0, 1).append(channels).append(whole.axes(2, whole.rank()));
  };
  return {static_cast<const std::byte*>(storage.data()) +
              offset(piece.first) * static_cast<Index>(size_of(storage.dtype())),
          storage.dtype(), Layout(around(shape, piece.extents), around(strides, steps)),
          storage.device()};
}

/// `blocks` are distinct, largest first, and end in 1.
template <class Visit>
void cut_channels(const Shape& blocks, Index channels, int spare_axes, const Visit& visit) {
  const auto straddles = [](Index outer, Index inner) { return outer % inner != 0; };
  if (blocks.rank() <= spare_axes &&
      std::ranges::adjacent_find(blocks, straddles) == blocks.end()) {
    // Blocks nest: take the whole ones of each size in turn.
    for (Index level = 0, first = 0; first < channels; ++level) {
      const Shape steps = blocks.axes(static_cast<int>(level), blocks.rank());
      Shape extents{(channels - first) / steps[0]};
      for (int i = 1; i < steps.rank(); ++i) extents.push_back(steps[i - 1] / steps[i]);
      if (extents[0] > 0) visit(Piece{first, extents, steps});
      first += extents.count();
    }
    return;
  }
  // Otherwise each stretch between two edges of blocks recurs, once per common multiple.
  Index period = 1;
  for (const Index block : blocks) period = std::min(std::lcm(period, block), channels);
  for (Index first = 0, last = 0; first < period; first = last) {
    last = period;
    for (const Index block : blocks.axes(0, blocks.rank() - 1)) {
      last = std::min(last, round_up(first + 1, block));
    }
    const Index repeats = (channels - last) / period + 1;
    visit(Piece{first, {repeats, last - first}, {period, 1}});
    const Index rest = first + repeats * period;
    if (rest < channels) visit(Piece{rest, {channels - rest}, {1}});
  }
}

void check_operands(std::string_view op, std::span<const ConstChannelView> inputs,
                    const ChannelView& output) {
  const View& to = output.storage();
  if (may_overlap_itself(to.layout())) {
    fail(op, "the output's elements overlap: it has shape {} and strides {}", to_string(to.shape()),
         to_string(to.strides()));
  }
  for (const ConstChannelView& input : inputs) {
    if (input.is_blocked() && input.shape().rank() != output.shape().rank()) {
      fail(op, "a blocked input has shape {}, so its channels are not those of the output, {}",
           to_string(input.shape()), to_string(output.shape()));
    }
    const bool in_place = input.shape() == output.shape() && is_same_memory(input.storage(), to);
    if (!in_place && may_overlap(input.storage(), to)) {
      fail(op, "the output overlaps an input; it must be exactly the same elements, or separate");
    }
  }
}

template <class Visit>
void cut_operands(std::span<const ConstChannelView> inputs, const ChannelView& output,
                  const Visit& visit) {
  Shape blocks{1};
  const auto note = [&](Index block) {
    if (block > 0 && std::ranges::count(blocks, block) == 0) blocks.push_back(block);
  };
  for (const ConstChannelView& input : inputs) note(block_of(input));
  note(block_of(output));
  std::ranges::sort(blocks, std::greater());
  cut_channels(blocks, output.shape()[1], kMaxRank - output.shape().rank() + 1, visit);
}

bool has_padding(const ChannelView& operand) {
  return operand.is_blocked() && operand.shape()[1] % operand.storage().shape().back() != 0;
}

/// Returns whether the CPU took all pieces in one pass.
bool copy_together(const Context& ctx, std::string_view op, const ConstChannelView& from,
                   const ChannelView& to) {
  if (ctx.device().kind != DeviceKind::cpu || to.shape().count() == 0) return false;
  check_destination(ctx, op, to.storage(),
                    is_same_memory(from.storage(), to.storage()) ? nullptr : &from.storage());
  std::array<Piece, cpu::kMaxPiecesTogether> pieces;
  std::size_t count = 0;
  cut_operands({&from, 1}, to, [&](const Piece& piece) {
    if (count < pieces.size()) pieces.at(count) = piece;
    ++count;
  });
  return (count > 1 || has_padding(to)) && count <= pieces.size() &&
         cpu::reorder_together(ctx, from, to, std::span(pieces).first(count));
}

}  // namespace

void for_each_piece(Context& ctx, std::string_view op, std::span<const ConstChannelView> inputs,
                    const ChannelView& output, const PieceWork& work) {
  check_operands(op, inputs, output);
  const Shape shape = output.shape();
  if (shape.count() == 0) return;
  cut_operands(inputs, output, [&](const Piece& piece) {
    const std::array parts{view_of(inputs.front(), shape, piece),
                           view_of(inputs.back(), shape, piece)};
    const ConstView to = view_of(output, shape, piece);
    work(std::span(parts).first(inputs.size()),
         View(const_cast<void*>(to.data()), to.dtype(), to.layout(), to.device()));
  });

  zero_padding(ctx, output);
}

void zero_padding(Context& ctx, const ChannelView& operand) {
  if (!has_padding(operand)) return;
  const View& storage = operand.storage();
  const Index channels = operand.shape()[1];
  const Index block = storage.shape().back();
  const View last = storage.slice(1, channels / block, storage.shape()[1]);
  fill(ctx, last.slice(storage.rank() - 1, channels % block, block), 0);
}

void copy_pieces(Context& ctx, std::string_view op, const ConstChannelView& from,
                 const ChannelView& to) {
  check_operands(op, {&from, 1}, to);
  if (copy_together(ctx, op, from, to)) return;
  for_each_piece(ctx, op, {&from, 1}, to,
                 [&](std::span<const ConstView> in, const View& out) { copy(ctx, in[0], out); });
}

}  // namespace shoal
