// The kernels of the careful path: a thread for each tiny matrix, and a block for each other.

#include <algorithm>
#include <type_traits>

#include "solvers/cuda/careful.cuh"
#include "src/cuda/team.cuh"

namespace shoal::cuda {
namespace {

constexpr int kMaxSoloSize = 8;

template <class Team>
constexpr bool kIsSolo = std::is_same_v<Team, Solo>;

template <class Team>
constexpr int kMostThreads = kIsSolo<Team> ? 64 : 256;

int block_threads(int n, int sides) {
  constexpr int kElementsPerThread = 8;
  const Index wanted = Index{n} * (n + Index{sides}) / kElementsPerThread;
  return static_cast<int>(
      std::clamp<Index>(round_up(wanted, kWarpSize), kWarpSize, kMostThreads<Block>));
}

template <class Team>
__device__ int team_number() {
  return static_cast<int>(kIsSolo<Team> ? grid_thread() : blockIdx.x);
}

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
    solver.prepare(systems.a[i], systems.b[i]);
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
    const int jobs = redoes ? *systems.flag_count : systems.count;
    const int team = team_number<Team>();
    if (team >= jobs) return;
    std::byte* const slot = slots.memory != nullptr ? slots.memory + team * slots.bytes_each
                                                    : shared_memory<std::byte>();
    for (int job = team; job < jobs; job += slots.count) {
      const auto [i, first] = redoes ? systems.flags[job] : Flag{job, 0};
      const Stack<const T> a = systems.a[i];
      const Stack<const T> b = systems.b[i].columns(first, systems.sides() - first);
      CarefulSolver<T, Team> solver(slot, systems.size(), systems.sides() - first);
      LibraryWork done;
      if (redoes) {
        solver.prepare(a, b);
      } else {
        done = {arrays.pivots + Index{i} * systems.size(), arrays.info[i] > 0,
                arrays.inverses != nullptr};
      }
      const Status::Code status = solver.conclude(systems, a, b, done);
      Team().sync();  // The output may be an input that others are still reading.
      solver.store(systems, status, systems.x[i], first);
      if (Team().rank() > 0) continue;
      if (systems.status.core.data != nullptr) *systems.status[i].data = status;
      if (redoes) {
        systems.flags[job].value = status;
      } else if (status != Status::ok) {
        systems.flags[atomicAdd(systems.flag_count, 1)] = {i, status};
      }
    }
  }
};

template <template <class, class> class Kernel, class T>
void launch_on_all(const Queue& queue, const Systems<T>& systems, const Slots& slots,
                   const VendorArrays<T>& arrays) {
  if (systems.size() <= kMaxSoloSize && systems.sides() <= 2 * kMaxSoloSize) {
    launch(queue, {ceil_div(systems.count, kMostThreads<Solo>)},
           Kernel<T, Solo>{systems, slots, arrays});
  } else {
    launch(queue, {systems.count, 0, block_threads(systems.size(), systems.sides())},
           Kernel<T, Block>{systems, slots, arrays});
  }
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
