#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "shoal/tensor.hpp"

namespace shoal {

/// One tensor with a copy on the host and a copy on a context's device. Data moves only when the
/// side that is asked for is stale. Copies of a Mirrored share both sides, and the record of which
/// is stale. The context must outlive its use.
class Mirrored {
 public:
  enum class Side : std::uint8_t { host, device };

  /// Remembers which side is stale. Another library's mirrored array can keep this record.
  class Record {
   public:
    virtual ~Record() = default;
    [[nodiscard]] virtual std::optional<Side> stale() const = 0;
    virtual void set_stale(std::optional<Side> side) = 0;
  };

  /// Uninitialised and packed row-major. With a CPU context, both sides are the same memory.
  Mirrored(Context& ctx, DType dtype, const Shape& shape);

  /// Mirrors existing host memory. The device's side starts stale.
  Mirrored(Context& ctx, const Tensor& host);

  /// Two existing sides of one dtype and shape.
  Mirrored(Context& ctx, const Tensor& host, const Tensor& device, std::shared_ptr<Record> record);

  /// Brings a side up to date. The host's is ready on return, and the device's in stream order.
  [[nodiscard]] ConstView read(Side side) const;
  /// The same, and makes the other side stale. Ask again after using the other side.
  [[nodiscard]] View modify(Side side);
  /// Makes the other side stale without copying, for a caller who writes every element.
  [[nodiscard]] View overwrite(Side side);

  [[nodiscard]] bool is_stale(Side side) const { return record_->stale() == side; }
  [[nodiscard]] DType dtype() const { return host_.dtype(); }
  [[nodiscard]] const Shape& shape() const { return host_.shape(); }

 private:
  [[nodiscard]] const Tensor& at(Side side) const { return side == Side::host ? host_ : device_; }

  Context* ctx_;
  Tensor host_;
  Tensor device_;
  std::shared_ptr<Record> record_;
};

}  // namespace shoal
