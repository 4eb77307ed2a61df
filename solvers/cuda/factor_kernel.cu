// Takes each matrix of a launch through FactorSteps.

#include "solvers/cuda/factor_job.hpp"
#include "solvers/cuda/per_matrix.cuh"
#include "solvers/factor_steps.hpp"

namespace shoal::cuda {
namespace {

template <class T, class Team>
struct TakeSteps {
  static constexpr int kThreads = kMostThreads<Team>;
  FactorJob<T> job;
  Steps steps;

  __device__ void operator()() const {
    const Index i = team_number<Team>();
    if (i >= job.count) return;
    const Slots& slots = job.slots;
    std::byte* const slot =
        slots.memory != nullptr
            ? slots.memory + i * slots.bytes_each
            : shared_memory<std::byte>() + (kIsSolo<Team> ? threadIdx.x : 0) * slots.bytes_each;
    const FactorSteps<T, Team> problem(
        job.recipe, slot, job.size(), job.sides(),
        steps == Steps::all ? nullptr : job.arrays.pivots + i * job.size());
    // A library may leave the factors unfinished after a zero pivot.
    if (steps != Steps::after_library || problem.library_overflowed() ||
        (job.recipe.task == Task::lu && job.arrays.info[i] > 0)) {
      Team().sync();
      const bool sound = problem.load(operands(i));
      if (steps == Steps::before_library) {
        if (Team().rank() > 0) return;
        job.arrays.factors[i] = problem.matrix().data;
        job.arrays.sides[i] = problem.sides().data;
        job.arrays.info[i] = 0;
        return;
      }
      if (sound) problem.work();
    } else if (job.recipe.is_hermitian() && job.arrays.info[i] > 0) {
      problem.note_indefinite();
    }
    const Status::Code status = problem.store(operands(i));
    if (Team().rank() == 0) report_status(job.report, static_cast<int>(i), status);
  }

  [[nodiscard]] __device__ FactorOperands<T> operands(Index i) const {
    const FactorOperands<T, Matrices>& all = job.operands;
    return {all.a[i], all.given_pivots[i], all.b[i], all.x[i], all.pivots[i], all.real[i]};
  }
};

}  // namespace

template <class T>
void FactorJob<T>::run(const Queue& queue, Steps steps) const {
  const std::size_t shared = slots.memory == nullptr ? bytes_per_block() : 0;
  launch_teams<TakeSteps, T>(queue, is_tiny(), {count, shared, block_threads(size(), sides())},
                             *this, steps);
}

#define SHOAL_INSTANTIATE(T) template struct FactorJob<T>;
SHOAL_FOR_EACH_DEVICE_TYPE(SHOAL_INSTANTIATE)
#undef SHOAL_INSTANTIATE

}  // namespace shoal::cuda
