#include "src/cpu/batch.hpp"

#include <omp.h>

#include <algorithm>
#include <limits>

#include "src/backend.hpp"
#include "src/core_stack.hpp"
#include "src/cpu/blas.hpp"
#include "src/cpu/masked_traps.hpp"
#include "src/loop_nest.hpp"

namespace shoal::cpu {

void Piece::report(Index matrix, Status::Code status) {
  if (status == Status::ok) return;
  if (!any_failed_) std::fill_n(statuses_.begin(), count_, Status::ok);
  any_failed_ = true;
  statuses_[matrix] = std::max(statuses_[matrix], static_cast<std::uint8_t>(status));
}

/// A call as runs along one batch axis, each cut into pieces.
class Batch {
 public:
  Batch(const Call& call, Planner planner, const OffsetTables* tables)
      : call_(call), tables_(tables) {
    std::array<LoopNest::Axis, kMaxRank> axes = {};
    const Shape& batch = call.geometry.batch;
    const auto add_track = [&](std::size_t track, const Layout& layout, int core_rank) {
      const int shift = batch.rank() - (layout.rank() - core_rank);
      for (int axis = shift; axis < batch.rank(); ++axis) {
        if (layout.extent(axis - shift) > 1)
          axes[axis].strides[track] = layout.stride(axis - shift);
      }
    };
    const auto add_operand = [&](const auto& view, int core_rank) {
      element_sizes_[operands_.size()] = static_cast<Index>(size_of(view.dtype()));
      add_track(operands_.size(), view.layout(), core_rank);
      operands_.push_back(core_stack(view.data(), view.layout(), core_rank));
    };
    for (int i = 0; i < std::ssize(call.inputs); ++i) {
      add_operand(call.inputs[i], call.geometry.input_core_ranks[i]);
    }
    for (int i = 0; i < std::ssize(call.outputs); ++i) {
      add_operand(call.outputs[i], call.geometry.output_cores[i].rank());
    }
    if (call.options.status) add_track(kStatusTrack, call.options.status->layout(), 0);

    // Matrices are numbered in the memory order of the first output, so that numbering them does
    // not keep axes from merging.
    const int leading_track = static_cast<int>(call.inputs.size());
    Strides priority;
    for (int axis = 0; axis < batch.rank(); ++axis)
      priority.push_back(axes[axis].strides[leading_track]);
    numbering_ = Layout::packed_like(batch, priority).strides();
    for (int axis = batch.rank() - 1; axis >= 0; --axis) {
      axes[axis].extent = batch[axis];
      axes[axis].strides[kIndexTrack] = numbering_[axis];
      runs_.add_axis(axes[axis], leading_track);
    }
    run_ = runs_.take_inner_axis(kEfficientRun);
    for (int i = 0; i < operands_.size(); ++i) operands_[i].batch_stride = run_.strides[i];

    Piece longest(call, tables);
    longest.count_ = std::min(run_.extent, Piece::kMaxCount);
    longest.operands_ = operands_;
    plan_ = planner(longest);
    share_out(batch.count());
  }

  [[nodiscard]] std::size_t workspace_size() const {
    // OpenBLAS 0.3.21's complex LAPACK reads up to a column past the end of an array.
    Index longest = 0;
    for (const auto& operand : operands_) longest = std::max({longest, operand.rows, operand.cols});
    const Index overrun =
        plan_.calls_blas ? (longest + kCacheLine) * 2 * static_cast<Index>(sizeof(double)) : 0;
    return threads_ * scratch_per_thread() + static_cast<std::size_t>(overrun);
  }

  Failures run(std::byte* workspace) const {
    const Index pieces = runs_.count() * pieces_per_run_;
    Failures failures;
    if (threads_ == 1) {
      const BlasThreads blas_threads(plan_.calls_blas ? call_.ctx.threads() : 0);
      for (Index piece = 0; piece < pieces; ++piece) run_piece(piece, workspace, failures);
      return failures;
    }
#pragma omp parallel num_threads(threads_)
    {
      std::byte* scratch = workspace + omp_get_thread_num() * scratch_per_thread();
      Failures own;
#pragma omp for schedule(static) nowait
      for (Index piece = 0; piece < pieces; ++piece) run_piece(piece, scratch, own);
      if (own.count() > 0) {
#pragma omp critical(shoal_failures)
        failures.merge(own);
      }
    }
    return failures;
  }

 private:
  static constexpr std::size_t kStatusTrack = LoopNest::kMaxTracks - 2;
  static constexpr std::size_t kIndexTrack = LoopNest::kMaxTracks - 1;
  /// A run this long fills the SIMD lanes well enough to prefer it for its small stride.
  static constexpr Index kEfficientRun = 64;
  /// About ten microseconds' worth, below which waking a thread does not pay.
  static constexpr double kWorkPerThread = 400'000;

  void share_out(Index matrices) {
    double work = 0;
    for (const auto& operand : operands_) {
      // An element costs a trip to memory, and arithmetic in proportion to the matrix's size.
      work += static_cast<double>(operand.rows * operand.cols) *
              static_cast<double>(16 + std::min(operand.rows, operand.cols));
    }
    const double useful = work * static_cast<double>(matrices) / kWorkPerThread;
    const Index most = std::min<Index>(call_.ctx.threads(), ceil_div(matrices, plan_.grain));
    threads_ = static_cast<int>(std::clamp(useful, 1.0, static_cast<double>(most)));
    if (tables_ != nullptr) threads_ = 1;
    if (plan_.calls_blas && (threads_ < call_.ctx.threads() || !blas_allows_concurrent_calls())) {
      threads_ = 1;
    }
    const Index wanted = round_up(ceil_div(run_.extent, Piece::kMaxCount),
                                  runs_.count() >= Index{8} * threads_ ? 1 : threads_);
    piece_size_ = std::min(round_up(ceil_div(run_.extent, wanted), plan_.grain), Piece::kMaxCount);
    pieces_per_run_ = ceil_div(run_.extent, piece_size_);
  }

  [[nodiscard]] std::size_t scratch_per_thread() const {
    return round_up(plan_.scratch_bytes, kAlignment);
  }

  void run_piece(Index number, std::byte* scratch, Failures& failures) const {
    const Index first = number % pieces_per_run_ * piece_size_;
    const LoopNest::Offsets offsets = runs_.offsets(number / pieces_per_run_);
    const auto offset = [&](std::size_t track, Index matrix) {
      return offsets[track] + (first + matrix) * run_.strides[track];
    };
    const MaskedTraps masked;
    Piece piece(call_, tables_);
    piece.count_ = std::min(piece_size_, run_.extent - first);
    piece.operands_ = operands_;
    for (int i = 0; i < operands_.size(); ++i) {
      Stack<std::byte>& operand = piece.operands_[i];
      if (operand.rows * operand.cols > 0) operand.data += offset(i, 0) * element_sizes_[i];
    }
    plan_.run(piece, Arena(scratch));

    if (call_.options.status) {
      auto* status = static_cast<std::int32_t*>(call_.options.status->data());
      write_statuses(piece, status + offset(kStatusTrack, 0), run_.strides[kStatusTrack]);
    }
    for (Index i = 0; piece.any_failed_ && i < piece.count_; ++i) {
      const auto status = static_cast<Status::Code>(piece.statuses_[i]);
      if (status == Status::ok) continue;
      if (status != Status::singular || !plan_.keeps_singular) fill_with_nan(piece, i);
      if (!call_.options.status) failures.add({row_major_index(offset(kIndexTrack, i)), status});
    }
  }

  [[nodiscard]] Index row_major_index(Index number) const {
    const Shape& batch = call_.geometry.batch;
    Index index = 0;
    for (int axis = 0; axis < batch.rank(); ++axis)
      index = index * batch[axis] + number / numbering_[axis] % batch[axis];
    return index;
  }

  static void write_statuses(const Piece& piece, std::int32_t* status, Index stride) {
    if (!piece.any_failed_ && stride == 1) {
      std::fill_n(status, piece.count_, Status::ok);
      return;
    }
    for (Index i = 0; i < piece.count_; ++i) {
      status[i * stride] = piece.any_failed_ ? piece.statuses_[i] : 0;
    }
  }

  void fill_with_nan(const Piece& piece, Index matrix) const {
    for (int i = 0; i < std::ssize(call_.outputs); ++i) {
      if (!is_floating(call_.outputs[i].dtype())) continue;
      with_floating_type(call_.outputs[i].dtype(), [&]<class T>(T) {
        constexpr Real<T> kNaN = std::numeric_limits<Real<T>>::quiet_NaN();
        T value = kNaN;
        if constexpr (kIsComplex<T>) value.imag(kNaN);
        const Stack<T> output =
            piece.listed<T>(static_cast<int>(call_.inputs.size()) + i).from(matrix);
        for (Index row = 0; row < output.rows; ++row) {
          for (Index col = 0; col < output.cols; ++col) output(row, col) = value;
        }
      });
    }
  }

  const Call& call_;
  const OffsetTables* tables_;
  SmallVector<Stack<std::byte>, 2 * kMaxOperands> operands_;
  LoopNest::Offsets element_sizes_ = {};
  Strides numbering_;
  LoopNest runs_;
  LoopNest::Axis run_;
  Plan plan_;
  int threads_ = 1;
  Index piece_size_ = 1;
  Index pieces_per_run_ = 1;
};

std::size_t batch_workspace_size(const Call& call, Planner planner, const OffsetTables* tables) {
  return Batch(call, planner, tables).workspace_size();
}

Failures run_batch(const Call& call, Planner planner, std::byte* workspace,
                   const OffsetTables* tables) {
  return Batch(call, planner, tables).run(workspace);
}

}  // namespace shoal::cpu
