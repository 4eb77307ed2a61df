// Takes a batch through eigh, qr, svd or lstsq in lanes, or leaves large matrices to LAPACK.

#include <algorithm>
#include <array>
#include <limits>

#include "solvers/cpu/spectral_lapack.hpp"
#include "solvers/spectral/kernels.hpp"
#include "solvers/spectral/task.hpp"
#include "src/cpu/batch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solvers/cpu/spectral.cpp"
#include <hwy/foreach_target.h>

#include "solvers/cpu/lane_numbers-inl.hpp"

HWY_BEFORE_NAMESPACE();
#include "solvers/spectral/decomposition-inl.hpp"

namespace shoal::cpu::HWY_NAMESPACE {
namespace {

using spectral::Kind;
using spectral::Task;

/// With few right-hand sides, lstsq is faster without its u.
Task task_for_lanes(const Piece& piece) {
  Task task = spectral::task_of(piece.call());
  if (task.kind == Kind::lstsq && task.sides <= task.m())
    (task.transposed ? task.right_cols : task.left_cols) = 0;
  return task;
}

/// Moves one operand, if the op has it, to or from the scratch of a group.
template <class T>
class Port {
 public:
  /// `position` counts inputs and then outputs, and is negative if there is no such operand.
  Port(const Piece& piece, int position, Arena& arena)
      : operand_(position < 0 ? Stack<T>() : piece.operand<T>(position)), mover_(operand_, arena) {}

  void bind(const numbers::Grid<T>& grid) {
    if (is_empty()) return;
    constexpr Index kStep = Pack<T>::kSize;
    const bool is_columnwise = grid.row_stride == kStep;
    if (is_columnwise) operand_ = operand_.transposed();
    mover_.bind(operand_, (is_columnwise ? grid.col_stride : grid.row_stride) / kStep, true);
    block_ = {grid.data, 0};
  }

  void bind(Real<T>* vector) { bind({vector, 0, 0, Pack<T>::kSize, 0}); }

  void load(Index first, Index count) const {
    if (!is_empty()) mover_.load(operand_.from(first), count, block_);
  }

  void store(Index first, Index count) const {
    if (!is_empty()) mover_.store(operand_.from(first), count, block_);
  }

 private:
  [[nodiscard]] bool is_empty() const { return operand_.rows * operand_.cols == 0; }

  Stack<T> operand_;
  LaneOperand<T> mover_;
  LaneBlock<T> block_;
};

template <class T>
class LaneDecomposition {
  using R = Real<T>;

 public:
  LaneDecomposition(Piece& piece, Arena& arena)
      : piece_(piece),
        task_(task_for_lanes(piece)),
        work_(task_, arena, {.lanes = kLanes<T>}),
        a_(piece, 0, arena),
        b_(piece, solves() ? 1 : -1, arena),
        first_(piece, output(task_.first), arena),
        second_(piece, output(task_.second), arena),
        values_(piece, output(task_.values), arena),
        residuals_(piece, output(solves() ? spectral::kResidualsOutput : -1), arena) {}

  void run() {
    const numbers::Decomposition<T, Solo> group(task_, work_);
    a_.bind(group.input(0));
    b_.bind(group.input(1));
    first_.bind(group.first_output());
    second_.bind(group.second_output());
    values_.bind(work_.values);
    residuals_.bind(work_.residuals);
    for (Index first = 0; first < piece_.count(); first += kLanes<T>) {
      const Index count = std::min<Index>(kLanes<T>, piece_.count() - first);
      a_.load(first, count);
      b_.load(first, count);
      group.prepare();
      group.reduce_a();
      group.factor();
      group.conclude();
      first_.store(first, count);
      second_.store(first, count);
      values_.store(first, count);
      residuals_.store(first, count);
      report(first, count);
    }
  }

 private:
  [[nodiscard]] bool solves() const { return task_.kind == Kind::lstsq; }

  [[nodiscard]] int output(int number) const {
    return number < 0 ? number : number + (solves() ? 2 : 1);
  }

  void report(Index first, Index count) {
    for (Index lane = 0; lane < count; ++lane) {
      const bool failed = work_.status[lane] != 0;
      if (failed) piece_.report(first + lane, static_cast<Status::Code>(work_.status[lane]));
      if (!solves()) continue;
      *piece_.operand<std::int32_t>(output(spectral::kRankOutput)).from(first + lane).data =
          failed ? 0 : static_cast<std::int32_t>(work_.rank[lane]);
    }
  }

  Piece& piece_;
  Task task_;
  spectral::Work<T> work_;
  Port<T> a_;
  Port<T> b_;
  Port<T> first_;
  Port<T> second_;
  Port<R> values_;
  Port<R> residuals_;
};

Plan plan_spectral(Piece& piece) {
  return with_floating_type(piece.call().geometry.dtype, [&]<class T>(T) HWY_ATTR {
    return !suits_lapack(task_for_lanes(piece), kLanes<T>, piece.call().geometry.dtype)
               ? plan_worker<LaneDecomposition<T>>(piece, kLanes<T>)
               : plan_spectral_lapack(piece);
  });
}

}  // namespace
}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shoal::cpu {

HWY_EXPORT(plan_spectral);

Kernel spectral_kernel() { return batch_kernel<HWY_DISPATCH_TABLE(plan_spectral)>(); }

}  // namespace shoal::cpu
#endif
