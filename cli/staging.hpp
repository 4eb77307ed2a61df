#pragma once

// The way of an operand between its file and the device that computes.

#include <cstddef>
#include <optional>
#include <vector>

#include "cli/lanes.hpp"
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

/// Reads a chunk's inputs, and takes them through a device a slice at a time.
class SlicingSlot : public Slot {
 public:
  explicit SlicingSlot(const Chunks& chunks)
      : ctx_(chunks.context), tile_(chunks.tile), slice_(chunks.slice) {}

  void start(const Box& chunk, Tally& tally) final;
  void finish(Tally& tally) final;

 protected:
  /// Queues the work on a slice, and the copy of its results to the host.
  virtual void launch(const Box& slice) = 0;
  /// These come after the wait for it.
  virtual void check(const Box& /*slice*/, Tally& /*tally*/) {}
  virtual void write(const Box& slice, Findings& findings) = 0;

  /// Returns its number.
  std::size_t add_input(const npy::Reader& reader, const Operand& operand, DType dtype);
  [[nodiscard]] const LoadedInput& input(std::size_t number) const { return inputs_[number]; }
  [[nodiscard]] Context& context() { return ctx_; }

 private:
  Context ctx_;
  Shape tile_;
  Shape slice_;
  std::vector<LoadedInput> inputs_;
  Box chunk_;
};

/// The failed matrices of a `box` of the batch, from its statuses, which are packed on the host.
Failures failures_in(const ConstView& statuses, const Box& box, const Shape& batch);

}  // namespace shoal::cli
