#include "cli/staging.hpp"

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

}  // namespace shoal::cli
