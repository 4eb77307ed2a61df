#include "distributed/exchange.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "distributed/state.hpp"
#include "src/scalar.hpp"

namespace shoal {
namespace {

// A vote holds one digit per axis, its place by stride, under the number of axes that have one.
constexpr int kDigitBits = 4;

template <class Byte, class Void>
std::span<Byte> bytes_of(const BasicView<Void>& packed) {
  return {static_cast<Byte*>(packed.data()),
          static_cast<std::size_t>(packed.count()) * size_of(packed.dtype())};
}

}  // namespace

Index vote_for_order(const Layout& layout) {
  if (layout.count() == 0) return 0;
  Index digits = 0;
  Index place = 0;
  for (const int axis : axes_by_stride(layout.strides())) {
    if (layout.extent(axis) > 1 && layout.stride(axis) != 0) {
      digits |= ++place << (kDigitBits * axis);
    }
  }
  return (place << (kDigitBits * kMaxRank)) | digits;
}

Layout layout_from_vote(const Shape& shape, Index vote) {
  Strides places;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    places.push_back((vote >> (kDigitBits * axis)) % (1 << kDigitBits));
  }
  return Layout::packed_like(shape, places);
}

void reserve_packing(const Communicator& comm, DType dtype, const Shape& shape) {
  Communicator::State& state = comm.state();
  const Index total = shape.count() * static_cast<Index>(size_of(dtype));
  const Index each = round_up<Index>(std::min(total, state.message_bytes), 16);
  if (!state.packing || state.packing->shape()[1] < each) {
    state.packing = Tensor(comm.context(), DType::uint8, Shape{2, each});
  }
}

void carry_out(const Communicator& comm, std::string_view op, const Plan& plan, const Layout& wire,
               const Window& window) {
  if (plan.empty()) return;
  Context& ctx = comm.context();
  const Tensor& packing = comm.state().packing.value();
  const auto owner = std::make_shared<const std::pair<Tensor, Tensor>>(window.memory, packing);
  const auto packing_buffer = [&](int which, const Box& box) {
    return View(packing.view().slice(0, which, which + 1).data(), window.memory.dtype(),
                Layout::packed_like(box.extents, wire.strides()), ctx.device());
  };

  for (const Step& step : plan) {
    Parcel<const std::byte> out;
    if (step.send) {
      const ConstView source = view_of(step.send->box, window.memory.const_view(), window.origin);
      const View buffer = packing_buffer(0, step.send->box);
      const bool packs = source.layout() != buffer.layout();
      if (packs) copy(ctx, source, buffer);
      out = {step.send->peer, bytes_of<const std::byte>(packs ? ConstView(buffer) : source)};
    }
    if (!step.receive) {
      comm.state().mpi.exchange(op, out, {}, owner);
      continue;
    }
    const View target = view_of(step.receive->box, window.memory.view(), window.origin);
    const View buffer = packing_buffer(1, step.receive->box);
    const bool unpacks = target.layout() != buffer.layout();
    const Parcel<std::byte> in{step.receive->peer, bytes_of<std::byte>(unpacks ? buffer : target)};
    comm.state().mpi.exchange(op, out, in, owner);
    if (unpacks) copy(ctx, buffer, target);
  }
}

}  // namespace shoal
