#include "cli/staging.hpp"

#include <functional>
#include <numeric>
#include <span>

namespace shoal::cli {

Staged::Staged(const Context& ctx, DType dtype, const Shape& largest)
    : device_(ctx, dtype, largest),
      host_(ctx.device().kind == DeviceKind::cpu ? device_
                                                 : Tensor::pinned(ctx, dtype, Layout(largest))) {}

void Staged::upload(Context& ctx, const Layout& layout) const {
  if (host_.device() != device_.device()) copy(ctx, on_host(layout), on_device(layout));
}

void Staged::download(Context& ctx, const Layout& layout) const {
  if (host_.device() != device_.device()) copy(ctx, on_device(layout), on_host(layout));
}

LoadedInput::LoadedInput(const Context& ctx, const npy::Reader& reader, const Operand& operand,
                         DType dtype, const Shape& tile)
    : reader_(reader), operand_(operand), memory_(ctx, dtype, operand.shape_for(tile)) {}

void LoadedInput::load(Context& ctx, const Box& chunk) {
  const Box box = operand_.box_for(chunk);
  if (box_ == box) return;
  box_ = box;
  reader_.read(box, memory_.on_host(layout()), unconverted_);
  memory_.upload(ctx, layout());
}

ConstView LoadedInput::on_host(const Box& slice) const {
  return view_of(operand_.box_for(slice), memory_.on_host(layout()), box_->origin);
}

ConstView LoadedInput::on_device(const Box& slice) const {
  return view_of(operand_.box_for(slice), memory_.on_device(layout()), box_->origin);
}

std::size_t SlicingSlot::add_input(const npy::Reader& reader, const Operand& operand, DType dtype) {
  inputs_.emplace_back(ctx_, reader, operand, dtype, tile_);
  return inputs_.size() - 1;
}

void SlicingSlot::start(const Box& chunk, Tally& tally) {
  Stopwatch clock;
  chunk_ = chunk;
  for (LoadedInput& input : inputs_) input.load(ctx_, chunk);
  tally.times.io += clock.lap();
  launch(Tiling(chunk_, slice_)[0]);
  tally.times.compute += clock.lap();
}

void SlicingSlot::finish(Tally& tally) {
  Stopwatch clock;
  const Tiling slices(chunk_, slice_);
  for (std::int64_t i = 0; i < slices.count(); ++i) {
    if (i > 0) launch(slices[i]);
    ctx_.synchronize();
    tally.times.compute += clock.lap();
    check(slices[i], tally);
    clock.lap();
    write(slices[i], tally.findings);
    tally.times.io += clock.lap();
  }
}

Failures failures_in(const ConstView& statuses, const Box& box, const Shape& batch) {
  const std::span codes(statuses.data_as<std::int32_t>(), statuses.count());
  Failures failures;
  // Unlike the search, this vectorises.
  if (std::reduce(codes.begin(), codes.end(), 0, std::bit_or()) == Status::ok) return failures;
  for (std::int64_t i = 0; i < std::ssize(codes); ++i) {
    if (codes[i] == Status::ok) continue;
    failures.add({index_in_whole(batch, box, i), static_cast<Status::Code>(codes[i])});
  }
  return failures;
}

}  // namespace shoal::cli
