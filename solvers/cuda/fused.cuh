#pragma once

// Inversion and solution from global memory to global memory in one kernel.

#include <algorithm>
#include <array>

#include "solvers/cuda/elimination.cuh"
#include "solvers/cuda/per_matrix.cuh"
#include "solvers/cuda/screen.cuh"
#include "solvers/cuda/systems.hpp"
#include "solvers/singularity.hpp"
#include "src/cuda/stage.cuh"

namespace shoal::cuda {

/// What the two kernels have in common. Teams past the end of the batch work on whatever their
/// memory holds, so that a warp stays together, and write nothing.
template <class T, class Shape>
struct FusedBlock {
  using Memory = TeamMemory<T, Shape>;
  using Team = typename Shape::Team;
  static constexpr int kThreads = Shape::kThreads == 1           ? 64
                                  : Shape::kThreads <= kWarpSize ? 128
                                                                 : Shape::kThreads;
  static constexpr int kTeams = kThreads / Shape::kThreads;
  static constexpr std::size_t kSharedBytes = std::size_t{kTeams} * Memory::distance();

  explicit FusedBlock(const Systems<T>& part) : systems(part), input(part.a, kTeams) {}

  Systems<T> systems;
  Stage<const T> input;

  [[nodiscard]] static __device__ int team() {
    return static_cast<int>(threadIdx.x / Shape::kThreads);
  }
  [[nodiscard]] static __device__ int first() { return static_cast<int>(blockIdx.x) * kTeams; }
  [[nodiscard]] __device__ int count() const {
    return std::min(int{kTeams}, systems.count - first());
  }

  static __device__ Memory& memory_of(int team) {
    return *reinterpret_cast<Memory*>(shared_memory<std::byte>() + team * Memory::distance());
  }

  static __device__ SharedMatrices<T> matrices() {
    return {memory_of(0).matrix.data(), Shape::kPitch, Memory::distance()};
  }

  __device__ void fetch() const {
    input.fetch(first(), count(), matrices());
    finish_fetching();
  }

  /// `column` is the first one that was not written, if the matrix is not trusted.
  __device__ void report(bool trusted, int column) const {
    if (Team().rank() > 0 || team() >= count()) return;
    const int position = first() + team();
    if (trusted) {
      report_status(systems.report, position, Status::ok);
    } else {
      add_flag(systems.report, {position, column});
    }
  }
};

template <class T, class Shape>
struct FusedInverse : FusedBlock<T, Shape> {
  using Base = FusedBlock<T, Shape>;
  using Team = typename Shape::Team;

  explicit FusedInverse(const Systems<T>& part) : Base(part), output(part.x, Base::kTeams) {}

  Stage<T> output;

  __device__ void operator()() const {
    this->fetch();
    const int n = this->systems.size();
    auto& memory = Base::memory_of(Base::team());
    Elimination<T, Shape> work(memory, n);
    const bool scaled = work.load();
    work.template eliminate<true>();

    // The matrix is still in shared memory, so the test of singularity itself is the screen.
    T trace{0};
    Real<T> sum_of_sizes = 0;
    work.for_each_entry([&](T& value, int row, int col) {
      const int i = memory.step_of_row[row];
      value = value * memory.reciprocals[i];
      const T term = value * memory.at(memory.row_of_step[col], i);
      trace = trace + term;
      sum_of_sizes += magnitude(term);
    });
    Team().sync();
    trace = Team().reduce(trace, Plus()) - T{static_cast<Real<T>>(n)};
    bool trusted = is_clearly_inverse<T>(Team().reduce(sum_of_sizes, Plus()), magnitude(trace));
    work.for_each_entry([&](T value, int row, int col) {
      memory.at(memory.step_of_row[row], memory.row_of_step[col]) = value;
    });
    if (Team().must_branch(scaled)) {
      Team().sync();
      const Stack<T> x = memory.stack(n);
      scale_entries<T>(Team(), x, x, memory.column_exponents(), memory.row_exponents());
      trusted &= is_finite(x, Team()) && !work.is_wild();
    }
    if (Team().rank() == 0) memory.trusted = trusted;
    this->report(trusted, 0);
    __syncthreads();
    output.visit(Base::first(), this->count(), Base::matrices(), [](int team, T& element, T value) {
      if (Base::memory_of(team).trusted) element = value;  // The others may be needed as input.
    });
  }
};

template <class T, class Shape>
struct FusedSolve : FusedBlock<T, Shape> {
  using Base = FusedBlock<T, Shape>;
  using Team = typename Shape::Team;
  using Work = Elimination<T, Shape>;
  using Memory = TeamMemory<T, Shape>;
  /// The threads that share a right-hand side, and the entries that one holds.
  using Group = Lanes<Shape::kDown>;
  using Side = std::array<T, Shape::kRows>;
  using Base::Base;

  __device__ void operator()() const {
    this->fetch();
    const Systems<T>& all = this->systems;
    const int n = all.size();
    Memory& memory = Base::memory_of(Base::team());
    Work work(memory, n);
    const bool scaled = work.load();
    work.template eliminate<false>();
    work.for_each_entry(
        [&](T value, int row, int col) { memory.at(memory.step_of_row[row], col) = value; });
    Team().sync();
    bool sound = !(scaled && work.is_wild());
    share(Team(), n, [&](int k) {
      sound &= pivot_is_sound<T>(magnitude(memory.at(k, k)), weight(memory, scaled, k), n);
    });
    bool trusted = !Team().any(!sound);

    const bool present = Base::team() < this->count();
    const int position = present ? Base::first() + Base::team() : 0;
    int solved = 0;
    // A round's columns are written only if all of them stand, since they may replace b's.
    for (int first = 0; first < all.sides(); first += Shape::kAcross) {
      const int column = first + Work::across();
      const bool active = present && trusted && column < all.sides();
      Side x;
      bool stands = true;
      if (Group().must_branch(active)) {
        stands = solve(memory, scaled,
                       active ? all.b[position].columns(column, 1) : Stack<const T>(), x);
      }
      trusted &= !Team().any(active && !stands);
      if (!trusted) continue;
      solved = first + Shape::kAcross;
      const Stack<T> solution = all.x[position];
#pragma unroll
      for (int r = 0; r < Shape::kRows; ++r) {
        if (active && Work::row(r) < n) solution(Work::row(r), column) = x[r];
      }
    }
    this->report(trusted, solved);
  }

 private:
  static __device__ Real<T> weight(const Memory& memory, bool scaled, int column) {
    return scaled ? Real<T>{kScaledWeight} : size_of_key<T>(memory.weights[column]);
  }

  /// Solves for the one column of `b`, which has no rows if there is nothing to do. Returns whether
  /// this thread's part of the solution passes the screen.
  __device__ bool solve(Memory& memory, bool scaled, const Stack<const T>& b, Side& x) const {
    std::array<int, Shape::kRows> exponents;
    int largest = kZeroExponent;
#pragma unroll
    for (int r = 0; r < Shape::kRows; ++r) {
      const bool given = Work::row(r) < b.rows;
      const int row = given ? memory.row_of_step[Work::row(r)] : 0;
      x[r] = given ? b(row, 0) : T{0};
      exponents[r] = scaled ? memory.row_exponents()[row] : 0;
      largest = std::max(largest, exponent_of(x[r]) + exponents[r]);
    }
    const int side_exponent = exponent_to_unit(Group().reduce(largest, Larger()));
#pragma unroll
    for (int r = 0; r < Shape::kRows; ++r)
      x[r] = times_power_of_two(x[r], exponents[r] + side_exponent);

    substitute(memory, x);

    Real<T> weighted_size = 0;
    bool finite = true;
#pragma unroll
    for (int r = 0; r < Shape::kRows; ++r) {
      const int i = Work::row(r);
      if (i >= b.rows) continue;
      weighted_size += weight(memory, scaled, i) * magnitude(x[r]);
      x[r] = times_power_of_two(x[r], (scaled ? memory.column_exponents()[i] : 0) - side_exponent);
      finite &= is_finite_value(x[r]);
    }
    return solution_is_modest<T>(Group().reduce(weighted_size, Plus())) && finite;
  }

  /// Forward through L, then back through U.
  __device__ void substitute(Memory& memory, Side& x) const {
    const int n = this->systems.size();
#pragma unroll
    for (int r = 0; r < Shape::kRows; ++r) {
#pragma unroll 1
      for (int owner = 0; owner < Shape::kDown && r * Shape::kDown + owner < n; ++owner) {
        const int k = r * Shape::kDown + owner;
        const T known = Group().broadcast(x[r], owner);
#pragma unroll
        for (int below = r; below < Shape::kRows; ++below) {
          const int i = Work::row(below);
          if (i > k && i < n) x[below] = mul_add(memory.at(i, k), known, x[below]);
        }
      }
    }
#pragma unroll
    for (int r = Shape::kRows - 1; r >= 0; --r) {
#pragma unroll 1
      for (int owner = std::min(int{Shape::kDown}, n - r * Shape::kDown) - 1; owner >= 0; --owner) {
        const int k = r * Shape::kDown + owner;
        const T known = Group().broadcast(x[r], owner) * memory.reciprocals[k];
        if (Work::down() == owner) x[r] = known;
#pragma unroll
        for (int above = 0; above <= r; ++above) {
          const int i = Work::row(above);
          if (i < k) x[above] = mul_add(-memory.at(i, k), known, x[above]);
        }
      }
    }
  }
};

/// Calls `function` with the smallest tiling that holds n. Returns false if none does.
template <class T, class Function>
bool with_tiling(int n, const Function& function) {
  const auto first_fit = [&](auto... tilings) {
    return ((n <= decltype(tilings)::kSize && (function(tilings), true)) || ...);
  };
  // A thread's part of the matrix takes at most 144 of its 255 registers.
  constexpr int kSplit = sizeof(T) == 16 ? 2 : 1;
  return first_fit(Tiling<2, 1, 1>(), Tiling<3, 1, 1>(), Tiling<4, 1, 1>(),
                   Tiling<6, kSplit, kSplit>(), Tiling<8, kSplit, kSplit>(), Tiling<12, 4, 2>(),
                   Tiling<16, 4, 4>(), Tiling<24, 4 * kSplit, 4>(), Tiling<32, 8, 4>(),
                   Tiling<48, 8 * kSplit, 8>(), Tiling<64, 16, 8>(), Tiling<96, 16, 16>());
}

template <class T>
bool Fused<T>::covers(const Queue& queue, int n) {
  bool fits = false;
  with_tiling<T>(n, [&]<class Shape>(Shape) {
    fits = FusedBlock<T, Shape>::kSharedBytes <= queue.shared_bytes;
  });
  return n > 0 && fits;
}

template <class T>
void Fused<T>::run(const Queue& queue, const Systems<T>& systems) {
  with_tiling<T>(systems.size(), [&]<class Shape>(Shape) {
    using Base = FusedBlock<T, Shape>;
    const Grid grid{ceil_div(systems.count, Base::kTeams), Base::kSharedBytes};
    if (systems.inverts) {
      launch(queue, grid, FusedInverse<T, Shape>(systems));
    } else {
      launch(queue, grid, FusedSolve<T, Shape>(systems));
    }
  });
}

}  // namespace shoal::cuda
