#include "shoal/tensor.hpp"

#include "src/backend.hpp"
#include "src/fail.hpp"
#include "src/overlap.hpp"

namespace shoal {
namespace {

Tensor allocate_on(const Context& ctx, Device device, DType dtype, const Layout& layout) {
  const ByteRange range = byte_range(layout, dtype);
  auto memory =
      ctx.backend().allocate(static_cast<std::size_t>(range.end - range.begin), device.kind);
  const View view(static_cast<std::byte*>(memory.get()) - range.begin, dtype, layout, device);
  return Tensor(view, std::move(memory));
}

}  // namespace

Tensor Tensor::allocate(const Context& ctx, DType dtype, const Layout& layout) {
  return allocate_on(ctx, ctx.device(), dtype, layout);
}

Tensor Tensor::pinned(const Context& ctx, DType dtype, const Layout& layout) {
  return allocate_on(ctx, Device::cpu(), dtype, layout);
}

View Tensor::view() const {
  if (!writable_) fail("Tensor", "this tensor wraps const memory, so it cannot be written");
  return {const_cast<void*>(view_.data()), dtype(), layout(), device()};
}

void copy(Context& ctx, const ConstView& from, const View& to) {
  if (from.shape() != to.shape() || from.dtype() != to.dtype()) {
    fail("copy", "the source is {} {}, but the destination is {} {}", name_of(from.dtype()),
         to_string(from.shape()), name_of(to.dtype()), to_string(to.shape()));
  }
  if (from.count() == 0 || is_same_memory(from, to)) return;
  if (from.data() == nullptr || to.data() == nullptr) fail("copy", "a pointer is null");
  if (may_overlap_itself(to.layout())) {
    fail("copy", "the destination's elements overlap: it has shape {} and strides {}",
         to_string(to.shape()), to_string(to.strides()));
  }
  if (may_overlap(from, to)) fail("copy", "the destination overlaps the source");
  ctx.backend().copy(ctx, from, to);
}

}  // namespace shoal
