#include "distributed/share.hpp"

#include <utility>

#include "distributed/exchange.hpp"
#include "src/scalar.hpp"

namespace shoal {

Share::Share(Sharded operand, Distribution needed)
    : operand_(std::move(operand)),
      needed_(std::move(needed)),
      moves_(elements_moved(operand_.shape(), operand_.distribution(), needed_,
                            operand_.communicator().size()) > 0) {}

Index Share::bytes_per_position() const {
  return operand_.shape().count() / needed_.extent() *
         static_cast<Index>(size_of(operand_.dtype()));
}

Holding Share::holding(Index round) const {
  return Holding::chunk_of(needed_, round * rounds_.size, rounds_.size);
}

std::optional<Tensor> Share::own(const Box& box) const {
  const Tensor& local = operand_.local();
  const Box held =
      part_of(operand_.shape(), operand_.distribution(), operand_.communicator().rank());
  if (box == held) return local;
  if (box.extents.count() == 0) {
    return Tensor(View(nullptr, local.dtype(), Layout(box.extents), local.device()));
  }
  if (common_part(held, box) != box) return std::nullopt;
  const Window window{local, held.origin};
  return local.writable() ? within(local, window.write(box)) : within(local, window.read(box));
}

void Share::reserve(const Rounds& rounds) {
  rounds_ = rounds;
  const Communicator& comm = operand_.communicator();
  if (!moves_ || own(part_of(operand_.shape(), needed_, comm.rank()))) return;
  const Shape extents = holding(0).box(operand_.shape(), comm.rank()).value().extents;
  for (int i = 0; i < (streams() && rounds.count > 1 ? 2 : 1); ++i) {
    buffers_.emplace_back(comm.context(), operand_.dtype(),
                          Layout::packed_like(extents, operand_.local().strides()));
  }
}

Tensor Share::part(Index round) const {
  const Box box = holding(round).box(operand_.shape(), operand_.communicator().rank()).value();
  if (std::optional<Tensor> resident = own(box)) return *std::move(resident);
  const Tensor& buffer = buffers_.at(static_cast<std::size_t>(round) % buffers_.size());
  return within(buffer, buffer.view().with(Layout::packed_like(box.extents, buffer.strides())));
}

Transfer Share::fetch(std::string_view op, Index round) const {
  return {op,
          "moving an operand",
          operand_.dtype(),
          operand_.shape(),
          endpoint_of(operand_),
          {holding(round), part(round)}};
}

Transfer Share::deliver(std::string_view op, Index round) const {
  Transfer transfer = fetch(op, round);
  std::swap(transfer.from, transfer.to);
  return transfer;
}

std::optional<Transfer> Share::join_slices(std::string_view op) const {
  if (needed_.is_replicated() || !operand_.distribution().is_replicated()) return std::nullopt;
  const Box slice = part_of(operand_.shape(), needed_, operand_.communicator().rank());
  return Transfer{op,
                  "joining an output",
                  operand_.dtype(),
                  operand_.shape(),
                  {needed_, own(slice)},
                  endpoint_of(operand_)};
}

ConstView model_of(const Sharded& operand, const Distribution& distribution) {
  const Shape extents =
      part_of(operand.shape(), distribution, operand.communicator().rank()).extents;
  const Tensor& local = operand.local();
  return {nullptr, local.dtype(), Layout::packed_like(extents, local.strides()), local.device()};
}

}  // namespace shoal
