#pragma once

#include <cstddef>
#include <cstdint>

#include "src/arena.hpp"
#include "src/call.hpp"
#include "src/core_stack.hpp"
#include "src/cuda/backend.hpp"
#include "src/cuda/matrices.hpp"

namespace shoal::cuda {

/// What a call's workspace is kept under, unless one matrix needs more.
inline constexpr std::size_t kWorkspaceBudget = std::size_t{256} << 20;

/// The batch of a call as one sequence of positions, in the first output's order in memory.
class Batch {
 public:
  explicit Batch(const Call& call);

  [[nodiscard]] Index count() const { return shape_.count(); }

  template <class T>
  [[nodiscard]] Matrices<const T> input(int number) const {
    return matrices<const T>(call_.inputs[number], call_.geometry.input_core_ranks[number]);
  }

  template <class T>
  [[nodiscard]] Matrices<T> output(int number) const {
    return matrices<T>(call_.outputs[number], call_.geometry.output_cores[number].rank());
  }

  /// Its data is null if the call has no status array.
  [[nodiscard]] Matrices<std::int32_t> status() const;

  /// The index by which a failure is reported.
  [[nodiscard]] Index row_major_index(Index position) const;

 private:
  template <class T>
  [[nodiscard]] Matrices<T> matrices(const ConstView& view, int core_rank) const {
    const Stack<std::byte> core = core_stack(view.data(), view.layout(), core_rank);
    return {core.over(reinterpret_cast<T*>(core.data)), offsets(view.layout(), core_rank)};
  }

  [[nodiscard]] OffsetMap offsets(const Layout& layout, int core_rank) const;

  const Call& call_;
  const Shape& shape_;
  /// Innermost first.
  SmallVector<int, kMaxRank> axes_;
};

/// Whether a call should use shoal's own kernel, where one covers its sizes. None has been timed on
/// a GPU, so `automatic` never does.
inline bool prefers_native(const Call& call) { return call.ctx.algorithm() == Algorithm::native; }

/// The kernel for a class that lays out its workspace in `Plan<T>(call, arena)`, and works in
/// `run()`. T is the call's floating type.
template <template <class> class Plan>
Kernel planned_kernel() {
  return {[](const Call& call) {
            Arena measure(nullptr, kAlignment);
            with_floating_type(call.geometry.dtype, [&]<class T>(T) { Plan<T>(call, measure); });
            return measure.used();
          },
          [](const Call& call, std::byte* workspace) {
            Arena arena(workspace, kAlignment);
            return with_floating_type(call.geometry.dtype,
                                      [&]<class T>(T) { return Plan<T>(call, arena).run(); });
          }};
}

}  // namespace shoal::cuda
