#include "shoal/mirrored.hpp"

#include <utility>

#include "src/fail.hpp"

namespace shoal {
namespace {

using Side = Mirrored::Side;

class OwnRecord final : public Mirrored::Record {
 public:
  [[nodiscard]] std::optional<Side> stale() const override { return stale_; }
  void set_stale(std::optional<Side> side) override { stale_ = side; }

 private:
  std::optional<Side> stale_ = Side::device;
};

Side other_than(Side side) { return side == Side::host ? Side::device : Side::host; }

Tensor device_side_for(const Context& ctx, const Tensor& host) {
  if (ctx.device().kind == DeviceKind::cpu) return host;
  return {ctx, host.dtype(), Layout::packed_like(host.shape(), host.strides())};
}

}  // namespace

Mirrored::Mirrored(Context& ctx, DType dtype, const Shape& shape)
    : Mirrored(ctx, Tensor::pinned(ctx, dtype, Layout(shape))) {
  record_->set_stale(std::nullopt);
}

Mirrored::Mirrored(Context& ctx, const Tensor& host)
    : Mirrored(ctx, host, device_side_for(ctx, host), std::make_shared<OwnRecord>()) {}

Mirrored::Mirrored(Context& ctx, const Tensor& host, const Tensor& device,
                   std::shared_ptr<Record> record)
    : ctx_(&ctx), host_(host), device_(device), record_(std::move(record)) {
  if (host.dtype() != device.dtype() || host.shape() != device.shape()) {
    fail("Mirrored", "the host's side is {} {}, but the device's is {} {}", name_of(host.dtype()),
         to_string(host.shape()), name_of(device.dtype()), to_string(device.shape()));
  }
  if (host.device().kind != DeviceKind::cpu || !ctx.device().can_access(device.device())) {
    fail("Mirrored", "the sides are on {} and {}, but must be on cpu and {}",
         to_string(host.device()), to_string(device.device()), to_string(ctx.device()));
  }
  if (!record_) fail("Mirrored", "the record is null");
}

ConstView Mirrored::read(Side side) const {
  const bool stale = is_stale(side);
  // Managed memory can be both sides at once.
  const bool separate = host_.const_view().data() != device_.const_view().data();
  if (stale && separate) copy(*ctx_, at(other_than(side)), at(side));
  if (stale && side == Side::host) ctx_->synchronize();
  if (stale) record_->set_stale(std::nullopt);
  return at(side);
}

View Mirrored::modify(Side side) {
  static_cast<void>(read(side));
  return overwrite(side);
}

View Mirrored::overwrite(Side side) {
  const View view = at(side);
  // Unless the device's side is stale, a queued upload may still be reading the host's.
  if (side == Side::host && !is_stale(Side::device)) ctx_->synchronize();
  record_->set_stale(other_than(side));
  return view;
}

}  // namespace shoal
