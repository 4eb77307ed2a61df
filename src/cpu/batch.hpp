#pragma once

// Cuts a call into pieces for threads, so that a CPU kernel sees only stacks of matrices.

#include <array>
#include <cstddef>
#include <cstdint>

#include "src/arena.hpp"
#include "src/call.hpp"
#include "src/cpu/instruction_set.hpp"
#include "src/cpu/listed.hpp"

namespace shoal::cpu {

/// Listed::offsets for each input and then each output.
using OffsetTables = std::array<std::span<const Index>, 2 * std::size_t{kMaxOperands}>;

/// Consecutive matrices of one call, for one thread.
class Piece {
 public:
  static constexpr Index kMaxCount = 16384;

  [[nodiscard]] const Call& call() const { return *call_; }
  [[nodiscard]] Index count() const { return count_; }

  /// The inputs come first, then the outputs.
  template <class T>
  [[nodiscard]] Stack<T> operand(int position) const {
    const Stack<std::byte>& stack = operands_[position];
    return stack.over(reinterpret_cast<T*>(stack.data));
  }

  /// The same, for a kernel that may be given tables.
  template <class T>
  [[nodiscard]] Listed<T> listed(int position) const {
    if (tables_ == nullptr) return operand<T>(position);
    return {operand<T>(position), (*tables_)[position]};
  }

  /// Records a matrix's status. A failure stays, and its outputs become NaN after the kernel ends.
  void report(Index matrix, Status::Code status);

 private:
  friend class Batch;
  Piece(const Call& call, const OffsetTables* tables) : call_(&call), tables_(tables) {}

  const Call* call_;
  const OffsetTables* tables_;
  Index count_ = 0;
  SmallVector<Stack<std::byte>, 2 * kMaxOperands> operands_;
  bool any_failed_ = false;
  std::array<std::uint8_t, kMaxCount> statuses_;  // Written from the first failure on.
};

/// The kernel chosen for a call.
struct Plan {
  void (*run)(Piece& piece, Arena arena) = nullptr;
  /// Per thread.
  std::size_t scratch_bytes = 0;
  /// Pieces are a multiple of this many matrices where possible.
  Index grain = 1;
  /// Whether the kernel calls BLAS or LAPACK, which have threads of their own.
  bool calls_blas = false;
  /// Whether the outputs of a singular matrix stand, as LU's factors do.
  bool keeps_singular = false;
};

/// Plans for a Worker, which lays out its scratch in `Worker(piece, arena)` and works in `run()`.
/// It must not need more scratch for a shorter piece.
template <class Worker>
Plan plan_worker(Piece& longest, Index grain, bool calls_blas = false) {
  Arena measure;
  const Worker worker(longest, measure);
  return {[](Piece& piece, Arena arena) { Worker(piece, arena).run(); }, measure.used(), grain,
          calls_blas};
}

/// Chooses a kernel from the longest piece of a call, whose data it must not read.
using Planner = Plan (*)(Piece& longest);

/// A call with `tables` is one piece, on the calling thread. Unless they are all empty, its kernel
/// must take its operands from Piece::listed().
std::size_t batch_workspace_size(const Call& call, Planner planner,
                                 const OffsetTables* tables = nullptr);
Failures run_batch(const Call& call, Planner planner, std::byte* workspace,
                   const OffsetTables* tables = nullptr);

/// The kernel for a table of planners, one per instruction set, as HWY_EXPORT makes it.
template <const Planner* Planners>
Kernel batch_kernel() {
  return {[](const Call& call) {
            return batch_workspace_size(call, Planners[dispatch_index(call.ctx.instruction_set())]);
          },
          [](const Call& call, std::byte* workspace) {
            return run_batch(call, Planners[dispatch_index(call.ctx.instruction_set())], workspace);
          }};
}

}  // namespace shoal::cpu
