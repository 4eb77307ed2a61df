#pragma once

// The way of an operand between its file and the device that computes.

#include <cstddef>
#include <optional>
#include <vector>

#include "cli/operand.hpp"
#include "shoal/tensor.hpp"
#include "src/npy/array_file.hpp"

namespace shoal::cli {

/// Room on the host and on a context's device. On the CPU they are one, and nothing is copied. For
/// a GPU the host's is pinned, so that copies are only queued.
class Staged {
 public:
  Staged(const Context& ctx, DType dtype, const Shape& largest);

  /// `layout` is packed, and no larger than the room.
  [[nodiscard]] View on_host(const Layout& layout) const { return host_.view().with(layout); }
  [[nodiscard]] View on_device(const Layout& layout) const { return device_.view().with(layout); }
  void upload(Context& ctx, const Layout& layout) const;
  void download(Context& ctx, const Layout& layout) const;

 private:
  Tensor device_;
  Tensor host_;
};

/// The part of an input that a chunk needs.
class LoadedInput {
 public:
  LoadedInput(const Context& ctx, const npy::Reader& reader, const Operand& operand, DType dtype,
              const Shape& tile);

  /// A broadcast input is read again only when the chunk needs another part of it. No earlier copy
  /// may still be under way.
  void load(Context& ctx, const Box& chunk);

  /// `slice` lies within the chunk.
  [[nodiscard]] ConstView on_host(const Box& slice) const;
  [[nodiscard]] ConstView on_device(const Box& slice) const;

 private:
  [[nodiscard]] Layout layout() const { return operand_.header.layout(box_->extents); }

  const npy::Reader& reader_;
  const Operand& operand_;
  Staged memory_;
  std::vector<std::byte> unconverted_;
  std::optional<Box> box_;
};

}  // namespace shoal::cli
