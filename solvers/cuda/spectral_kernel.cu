// The kernel of eigh, qr, svd and lstsq: a thread for each tiny matrix, and a block for each other.
// It does all the work, or what comes before and after a library's.

#include <algorithm>

#include "solvers/cuda/per_matrix.cuh"
#include "solvers/cuda/spectral_job.hpp"
#include "solvers/cuda/thread_numbers.cuh"
#include "solvers/parts.hpp"
// Written in the terms of thread_numbers.cuh.
#include "solvers/spectral/decomposition-inl.hpp"

namespace shoal::cuda {
namespace {

using spectral::Kind;

template <class T, class Team>
struct Decompose {
  using R = Real<T>;
  using Work = spectral::Work<T>;
  using Decomposition = numbers::Decomposition<T, Team>;
  static constexpr int kThreads = kMostThreads<Team>;

  SpectralJob<T> job;

  __device__ void operator()() const {
    const int i = team_number<Team>();
    if (i >= job.count) return;
    const bool is_shared = job.scratch == nullptr;
    Arena arena(is_shared ? shared_memory<std::byte>() : job.scratch,
                is_shared ? sizeof(T) : job.kArrayAlignment);
    const Work work(
        job.task, arena,
        is_shared ? job.placement(kIsSolo<Team> ? kThreads : 1, kIsSolo<Team> ? threadIdx.x : 0)
                  : job.placement(job.capacity, i));
    const Decomposition matrix(job.task, work);

    // A matrix on which the library did not converge, or gave NaN, starts again.
    const bool is_factored = job.stage == SpectralStage::after_library &&
                             (job.task.kind == Kind::qr || job.info[i] == 0) &&
                             is_finite_so_far(matrix, work);
    if (!is_factored) {
      load(job.a[i], matrix.input(0));
      load(job.b[i], matrix.input(1));
      matrix.prepare();
      if (job.stage == SpectralStage::before_library) {
        point_to(work, i);
        return;
      }
      matrix.reduce_a();
    }
    if (!is_factored || job.task.kind == Kind::qr) {
      matrix.factor();
    } else {
      adopt_vectors(matrix);
    }
    matrix.conclude();
    store(matrix, work, i);
  }

  static __device__ void load(const Stack<const T>& from, const numbers::Grid<T>& to) {
    share_entries(Team(), from, [&](int row, int col) { to.set(row, col, from(row, col)); });
    Team().sync();
  }

  template <class U>
  static __device__ bool is_finite(const numbers::Grid<U>& grid) {
    bool finite = true;
    share(Team(), grid.cols, grid.rows,
          [&](int col, int row) { finite &= is_finite_value(grid.get(row, col)); });
    return !Team().any(!finite);
  }

  /// Of what the library wrote. Its `info` does not tell.
  [[nodiscard]] __device__ bool is_finite_so_far(const Decomposition& matrix,
                                                 const Work& work) const {
    const int order = job.task.order();
    if (job.task.kind == Kind::qr) {
      return is_finite(matrix.a()) && is_finite(numbers::grid_in(work, work.left_taus, order, 1));
    }
    if (!is_finite(numbers::Grid<R>{work.values, order, 1, 1, 0})) return false;
    if (job.task.first < 0) return true;
    return job.task.kind == Kind::eigh ? is_finite(matrix.a())
                                       : is_finite(matrix.left()) && is_finite(matrix.right());
  }

  __device__ void point_to(const Work& work, int i) const {
    if (Team().rank() > 0) return;
    job.pointers[i] = reinterpret_cast<T*>(work.a);
    job.pointers[job.count + i] = reinterpret_cast<T*>(work.left_taus);
  }

  /// cuSOLVER leaves eigenvectors in place of the matrix, and right singular vectors unconjugated.
  __device__ void adopt_vectors(const Decomposition& matrix) const {
    if (job.task.first < 0) return;
    const bool is_eigh = job.task.kind == Kind::eigh;
    const numbers::Grid<T> from = is_eigh ? matrix.a() : matrix.right();
    const numbers::Grid<T> to = is_eigh ? matrix.left() : from;
    share(Team(), to.cols, to.rows, [&](int col, int row) {
      to.set(row, col, is_eigh ? from.get(row, col) : conjugate(from.get(row, col)));
    });
    Team().sync();
  }

  template <class U>
  static __device__ void store(const numbers::Grid<U>& from, const Stack<U>& to, bool failed) {
    constexpr R kNaN = std::numeric_limits<R>::quiet_NaN();
    share_entries(Team(), to, [&](int row, int col) {
      to(row, col) = failed ? numbers::from_parts<U>(kNaN, kNaN) : from.get(row, col);
    });
  }

  __device__ void store(const Decomposition& matrix, const Work& work, int i) const {
    const auto status = static_cast<std::int32_t>(*work.status);
    const bool failed = status != Status::ok;
    store(matrix.first_output(), job.first[i], failed);
    store(matrix.second_output(), job.second[i], failed);
    store(numbers::Grid<R>{work.values, 0, 0, 1, 0}, job.values[i], failed);
    store(numbers::Grid<R>{work.residuals, 0, 0, 1, 0}, job.residuals[i], failed);
    if (Team().rank() > 0) return;
    if (job.task.kind == Kind::lstsq) {
      *job.rank[i].data = failed ? 0 : static_cast<std::int32_t>(*work.rank);
    }
    report_status(job.report, i, status);
  }
};

}  // namespace

template <class T>
void launch_spectral(const Queue& queue, const SpectralJob<T>& job) {
  const std::size_t shared_bytes = job.scratch == nullptr ? job.shared_bytes() : 0;
  // Threads take whole rows or columns.
  const int threads = block_threads(std::max(job.task.rows, job.task.cols));
  launch_teams<Decompose, T>(queue, job.is_solo(), {job.count, shared_bytes, threads}, job);
}

#define SHOAL_INSTANTIATE(T) template void launch_spectral(const Queue&, const SpectralJob<T>&);
SHOAL_FOR_EACH_DEVICE_TYPE(SHOAL_INSTANTIATE)
#undef SHOAL_INSTANTIATE

}  // namespace shoal::cuda
