#include "distributed/reduced_call.hpp"

#include <algorithm>
#include <utility>

#include "distributed/agreement.hpp"
#include "distributed/all_reduce.hpp"
#include "distributed/exchange.hpp"
#include "src/scalar.hpp"

namespace shoal {
namespace {

/// Halves the longest axis until a partial result is a few messages. The ranks' strides may differ,
/// so they have no say, and square tiles of a product reread its inputs least.
Tiling tiles_of(const Sharded& output, const PartialForm& form) {
  const Index each = form.trailing.count() * static_cast<Index>(size_of(form.dtype));
  const Index limit = std::max<Index>(4 * output.communicator().state().message_bytes / each, 1);
  Shape tile = output.shape();
  for (Index& extent : tile) extent = std::max<Index>(extent, 1);
  while (tile.count() > limit) {
    Index& longest = *std::ranges::max_element(tile);
    longest = ceil_div<Index>(longest, 2);
  }
  return {whole_box(output.shape()), tile};
}

}  // namespace

ReducedCall::ReducedCall(const WholeCall& call, std::vector<ConstView> inputs, Sharded output)
    : op_(call.op),
      inputs_(std::move(inputs)),
      output_(std::move(output)),
      axes_(split_axes(op_, call.arguments, call.options)),
      parts_(op_, call.arguments, call.options),
      tiles_(tiles_of(output_, parts_.form())) {
  Context& ctx = output_.communicator().context();
  if (op_.reducer == nullptr && !accumulates(op_, call.options) &&
      output_.distribution().is_replicated()) {
    const View view = output_.local();
    prepare(ctx, op_, inputs_, {&view, 1}, call.options);
  } else {
    buffer_.emplace(ctx, parts_.form().dtype, partial_layout(tiles_.tile()));
  }
}

void ReducedCall::run() const {
  if (!buffer_) return reduce(inputs_, output_.local());
  const Communicator& comm = output_.communicator();
  const Box own = part_of(output_.shape(), output_.distribution(), comm.rank());
  const Box trailing = whole_box(parts_.form().trailing);
  for (Index i = 0; i < tiles_.count(); ++i) {
    const Box tile = tiles_[i];
    const Tensor total = within(*buffer_, buffer_->view().with(partial_layout(tile.extents)));
    reduce(inputs_for(tile), total);
    agree(comm, op_.name, "finishing the result", [&] {
      const std::optional<Box> part = common_part(own, tile);
      if (!part) return;
      const Box states{part->origin.append(trailing.origin), parts_.shape_for(part->extents)};
      parts_.finish(comm.context(),
                    view_of(states, total.const_view(), tile.origin.append(trailing.origin)),
                    view_of(*part, output_.local().view(), own.origin));
    });
  }
}

/// In the order of the output, with the trailing axes innermost.
Layout ReducedCall::partial_layout(const Shape& extents) const {
  const Layout trailing(parts_.form().trailing);
  Strides order = Layout::packed_like(extents, output_.local().strides()).strides();
  for (Index& stride : order) stride *= trailing.count();
  return {parts_.shape_for(extents), order.append(trailing.strides())};
}

std::vector<ConstView> ReducedCall::inputs_for(const Box& tile) const {
  std::vector<ConstView> views = inputs_;
  for (const SplitAxis& axis : axes_) {
    const std::optional<int> in_output = axis.outputs[0];
    for (int i = 0; in_output && i < std::ssize(views); ++i) {
      const Index first = tile.origin[*in_output];
      if (const std::optional<int> own = axis.inputs[i])
        views[i] = views[i].slice(*own, first, first + tile.extents[*in_output]);
    }
  }
  return views;
}

void ReducedCall::reduce(const std::vector<ConstView>& inputs, const Tensor& partial) const {
  const Communicator& comm = output_.communicator();
  agree(comm, op_.name, "computing", [&] { parts_.compute(comm.context(), inputs, partial); });
  reduce_over_ranks(comm, op_.name, partial, partial, parts_.form().combine);
}

}  // namespace shoal
