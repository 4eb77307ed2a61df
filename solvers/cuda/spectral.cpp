// Takes a batch through eigh, qr, svd or lstsq, a bounded part at a time: on shoal's kernel alone,
// or on cuSOLVER or cuBLAS between its two halves.

#include <algorithm>

#include "solvers/cuda/parts.hpp"
#include "solvers/cuda/spectral_job.hpp"
#include "solvers/spectral/kernels.hpp"
#include "src/cuda/lapack.hpp"

namespace shoal::cuda {
namespace {

using spectral::Kind;

/// Above this, Jacobi's method on a batch gives way to divide and conquer on each matrix.
constexpr int kMaxBatchedEigh = 128;
/// cuSOLVER's own limit.
constexpr int kMaxBatchedSvd = 32;
/// cuSOLVER counts the workspace of a batch in an int, and has refused batches of 40000.
constexpr Index kMaxLibraryCount = 16384;

template <class Host>
class Decomposer {
  using T = OnDevice<Host>;
  using R = Real<T>;
  using Job = SpectralJob<T>;
  using Library = Lapack<Host>;

 public:
  Decomposer(const Call& call, Arena& arena)
      : call_(call), batch_(call), backend_(backend_of(call.ctx)) {
    describe_job();
    const int order = job_.task.order();
    if (order == 0 || (prefers_native(call) && order <= spectral::kMaxOwnSize)) {
      plan_native(arena);
    } else {
      plan_vendor(arena);
    }
    job_.report = plan_report(batch_, job_.capacity, arena);
  }

  Failures run() {
    const auto launch = [&](Index first, int count, const Report& report) {
      Job part = job_;
      const auto skip = [&](auto&... operands) { ((operands = operands.from(first)), ...); };
      skip(part.a, part.b, part.first, part.second, part.values, part.residuals, part.rank);
      part.report = report;
      part.count = count;
      launch_spectral(queue(), part);
      if (part.stage == SpectralStage::whole) return;
      call_library(count);
      part.stage = SpectralStage::after_library;
      launch_spectral(queue(), part);
    };
    return in_parts(queue(), batch_, job_.capacity, job_.report, launch);
  }

 private:
  [[nodiscard]] const Queue& queue() const { return backend_.queue(); }

  void describe_job() {
    const spectral::Task& task = job_.task = spectral::task_of(call_);
    job_.a = batch_.input<T>(0);
    if (task.first >= 0) job_.first = batch_.output<T>(task.first);
    if (task.second >= 0) job_.second = batch_.output<T>(task.second);
    if (task.values >= 0) job_.values = batch_.output<R>(task.values);
    if (task.kind == Kind::lstsq) {
      job_.b = batch_.input<T>(1);
      job_.residuals = batch_.output<R>(spectral::kResidualsOutput);
      job_.rank = batch_.output<std::int32_t>(spectral::kRankOutput);
    }
  }

  void take_scratch(Arena& arena, std::size_t budget, Index most) {
    job_.capacity =
        slots_within(budget, job_.bytes_for(1, sizeof(T)), std::min(batch_.count(), most));
    job_.scratch = arena.take<std::byte>(job_.bytes_for(job_.capacity, Job::kArrayAlignment));
  }

  void plan_native(Arena& arena) {
    job_.stage = SpectralStage::whole;
    job_.capacity = static_cast<int>(std::min(batch_.count(), kMaxFusedCount));
    if (job_.shared_bytes() > queue().shared_bytes) {
      take_scratch(arena, kWorkspaceBudget / 2, kMaxFusedCount);
    }
  }

  void plan_vendor(Arena& arena) {
    job_.stage = SpectralStage::before_library;
    spectral::Task& task = job_.task;
    shape_ = {task.rows, task.cols, task.first >= 0, task.left_cols > task.cols};
    shape_.is_batched = task.rows <= (task.kind == Kind::eigh ? kMaxBatchedEigh : kMaxBatchedSvd);
    if (task.is_singular_value_problem()) {
      // cuSOLVER needs room for both factors whether it forms them or not.
      task.left_cols = shape_.is_batched || shape_.is_full ? task.rows : task.cols;
      task.right_cols = task.cols;
    }
    // The rest of the budget is for cuSOLVER, whose own workspace grows with the batch.
    take_scratch(arena, kWorkspaceBudget / 8,
                 task.kind == Kind::qr ? kMaxVendorCount : kMaxLibraryCount);
    job_.info = arena.take<int>(job_.capacity);
    job_.pointers = arena.take<T*>(Index{2} * job_.capacity);
    if (task.kind == Kind::qr) return;
    work_.size = task.kind == Kind::eigh
                     ? Library::eigh_work(backend_.libraries(), shape_, job_.capacity)
                     : Library::svd_work(backend_.libraries(), shape_, job_.capacity);
    work_.data = arena.take<Host>(work_.size);
  }

  void call_library(int count) {
    Libraries& libraries = backend_.libraries();
    if (job_.task.kind == Kind::qr) {
      Host** const pointers = reinterpret_cast<Host**>(job_.pointers);
      Library::geqrf_batched(libraries, shape_, pointers, pointers + count, count);
      return;
    }
    const auto host = [](R* data) { return reinterpret_cast<Host*>(data); };
    const int step = shape_.is_batched ? count : 1;
    for (int i = 0; i < count; i += step) {
      Arena arena(job_.scratch, Job::kArrayAlignment);
      const spectral::Work<T> own(job_.task, arena, job_.placement(job_.capacity, i));
      if (job_.task.kind == Kind::eigh) {
        Library::eigh(libraries, shape_, host(own.a), own.values, work_, job_.info + i, step);
      } else {
        Library::svd(libraries, shape_, host(own.a), own.values, host(own.left), host(own.right),
                     work_, job_.info + i, step);
      }
    }
  }

  const Call& call_;
  Batch batch_;
  CudaBackend& backend_;
  Job job_ = {};
  LapackShape shape_;
  typename Library::Work work_ = {};
};

}  // namespace

Kernel spectral_kernel() { return planned_kernel<Decomposer>(); }

}  // namespace shoal::cuda
