// The kernels of the careful path: a thread for each tiny matrix, and a block for each other.

#include "solvers/cuda/careful.cuh"
#include "solvers/cuda/per_matrix.cuh"

namespace shoal::cuda {
namespace {

template <class T, class Team>
struct Prepare {
  static constexpr int kThreads = kMostThreads<Team>;
  Systems<T> systems;
  Slots slots;
  VendorArrays<T> arrays;

  __device__ void operator()() const {
    const int i = team_number<Team>();
    if (i >= systems.count) return;
    CarefulSolver<T, Team> solver(slots.memory + i * slots.bytes_each, systems.size(),
                                  systems.sides());
    solver.prepare(systems.a[i], systems.b[i], Scaling::if_needed);
    if (arrays.inverses != nullptr) solver.start_inverse();
    // Valid even if a library stops at a zero pivot.
    share(Team(), systems.size(),
          [&](int k) { arrays.pivots[Index{i} * systems.size() + k] = k + 1; });
    if (Team().rank() > 0) return;
    const auto operands = solver.operands();
    arrays.info[i] = 0;
    arrays.factors[i] = operands.factors;
    if (arrays.inverses != nullptr) arrays.inverses[i] = operands.inverse;
    T** sides = arrays.sides + i;
    for (Index first = 0; first < systems.sides(); first += arrays.sides_per_call) {
      *sides = operands.sides + first * systems.size();
      sides += systems.count;
    }
  }
};

/// Ends the libraries' work on every matrix or, without `arrays`, does all of it on flagged ones.
template <class T, class Team>
struct Conclude {
  static constexpr int kThreads = kMostThreads<Team>;
  Systems<T> systems;
  Slots slots;
  VendorArrays<T> arrays;

  __device__ void operator()() const {
    const bool redoes = !kIsSolo<Team> && arrays.factors == nullptr;
    const Report& report = systems.report;
    const int jobs = redoes ? *report.flag_count : systems.count;
    const int team = team_number<Team>();
    if (team >= jobs) return;
    std::byte* const slot = slots.memory != nullptr ? slots.memory + team * slots.bytes_each
                                                    : shared_memory<std::byte>();
    for (int job = team; job < jobs; job += slots.count) {
      const auto [i, first] = redoes ? report.flags[job] : Flag{job, 0};
      const Stack<const T> a = systems.a[i];
      const Stack<const T> b = systems.b[i].columns(first, systems.sides() - first);
      CarefulSolver<T, Team> solver(slot, systems.size(), systems.sides() - first);
      LibraryWork done;
      if (redoes) {
        solver.prepare(a, b, Scaling::always);
      } else {
        done = {arrays.pivots + Index{i} * systems.size(), arrays.info[i] > 0,
                arrays.inverses != nullptr};
      }
      const Status::Code status = solver.conclude(systems, a, b, done);
      Team().sync();  // The output may be an input that others are still reading.
      solver.store(systems, status, systems.x[i], first);
      if (Team().rank() > 0) continue;
      if (redoes && !report.has_status()) {
        report.flags[job].value = status;
      } else {
        report_status(report, i, status);
      }
    }
  }
};

template <template <class, class> class Kernel, class T>
void launch_on_all(const Queue& queue, const Systems<T>& systems, const Slots& slots,
                   const VendorArrays<T>& arrays) {
  const bool solo = systems.size() <= 8 && systems.sides() <= 16;
  const Grid grid{systems.count, 0, block_threads(systems.size(), systems.sides())};
  launch_teams<Kernel, T>(queue, solo, grid, systems, slots, arrays);
}

}  // namespace

template <class T>
std::size_t Careful<T>::slot_bytes(int n, int sides) {
  return CarefulSolver<T, Solo>(nullptr, n, sides).bytes();
}

template <class T>
auto Careful<T>::operands(std::byte* slot, int n, int sides) -> Operands {
  return CarefulSolver<T, Solo>(slot, n, sides).operands();
}

template <class T>
void Careful<T>::prepare(const Queue& queue, const Systems<T>& systems, const Slots& slots,
                         const VendorArrays<T>& arrays) {
  launch_on_all<Prepare>(queue, systems, slots, arrays);
}

template <class T>
void Careful<T>::conclude(const Queue& queue, const Systems<T>& systems, const Slots& slots,
                          const VendorArrays<T>& arrays) {
  launch_on_all<Conclude>(queue, systems, slots, arrays);
}

template <class T>
void Careful<T>::redo_flagged(const Queue& queue, const Systems<T>& systems, const Slots& slots) {
  launch(queue,
         {slots.count, slots.memory == nullptr ? slots.bytes_each : 0,
          block_threads(systems.size(), systems.sides())},
         Conclude<T, Block>{systems, slots, {}});
}

#define SHOAL_INSTANTIATE(T) template struct Careful<T>;
SHOAL_FOR_EACH_DEVICE_TYPE(SHOAL_INSTANTIATE)
#undef SHOAL_INSTANTIATE

}  // namespace shoal::cuda
