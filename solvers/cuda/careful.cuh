#pragma once

// The path that alone decides that a matrix failed, by the same steps as on the CPU.

#include <algorithm>
#include <cstdint>
#include <limits>

#include "shoal/status.hpp"
#include "solvers/cuda/line_sizes.cuh"
#include "solvers/cuda/screen.cuh"
#include "solvers/cuda/systems.hpp"
#include "solvers/equilibrated.hpp"
#include "solvers/singularity.hpp"
#include "solvers/team_lu.hpp"

namespace shoal::cuda {

/// What a library has done in a slot since prepare().
struct LibraryWork {
  /// Null if it has done nothing.
  int* pivots = nullptr;
  bool met_zero_pivot = false;
  bool inverted = false;
};

enum class Scaling : std::uint8_t { always, if_needed };

/// All of its state is in its slot, so one kernel can prepare a system and another conclude it.
template <class T, class Team>
class CarefulSolver {
 public:
  SHOAL_HOST_DEVICE CarefulSolver(std::byte* slot, int n, int sides)
      : arena_(slot, 16),  // As the libraries need.
        system_(n, sides, arena_),
        lu_(system_.matrix().transposed().over(arena_.template take<T>(Index{n} * n))),
        pivots_(arena_.template take<int>(n)),
        input_(arena_.template take<Input>(1)) {}

  [[nodiscard]] constexpr std::size_t bytes() const { return arena_.used(); }

  [[nodiscard]] constexpr typename Careful<T>::Operands operands() const {
    return {lu_.data, system_.inverse().data, system_.solution().data};
  }

  /// Leaves the matrix and the right-hand sides where operands() says.
  __device__ void prepare(const Stack<const T>& a, const Stack<const T>& b, Scaling scaling) {
    copy(a, lu_);  // The caller's layout may be slow to read again and again.
    Input input = scaling == Scaling::if_needed ? inspect(b) : Input{};
    if (input.is_as_given) {
      copy(b, system_.solution());
    } else if (is_finite(lu_, Team()) && is_finite(b, Team())) {
      system_.scale_matrix(lu_);
      stage(b);
    } else {  // The libraries promise nothing for such input.
      input.is_finite = false;
      fill(lu_, T{0}, T{1});
      fill(system_.solution(), T{0}, T{0});
    }
    if (Team().rank() == 0) *input_ = input;
    Team().sync();
  }

  __device__ void start_inverse() const { fill(system_.inverse(), T{0}, T{1}); }

  /// Does what the library has not, and gives the status.
  __device__ Status::Code conclude(const Systems<T>& systems, const Stack<const T>& a,
                                   const Stack<const T>& b, LibraryWork done) {
    Input input = *input_;
    if (!input.is_finite) return Status::non_finite;
    while (true) {
      const Status::Code status = attempt(systems, a, b, input, done);
      // The libraries turn a subnormal pivot into NaN, and an unscaled system may overflow on the
      // way to a finite result, so those verdicts need a second opinion.
      const bool in_doubt = done.pivots != nullptr && status == Status::non_finite &&
                            (input.is_as_given || pivot_status() != Status::ok);
      if (!in_doubt) return status;
      if (input.is_as_given) system_.scale_matrix(a);
      stage(b);
      input = {};
      done = {};
    }
  }

  /// Writes the result from column `first` on, or NaN everywhere.
  __device__ void store(const Systems<T>& systems, Status::Code status, const Stack<T>& x,
                        int first) const {
    if (status == Status::ok) {
      const Stack<T> to = x.columns(first, x.cols - first);
      const Stack<T> from = result(systems);
      share_entries(Team(), to, [&](int i, int j) { to(i, j) = from(i, j); });
      Team().sync();
      return;
    }
    T nan = std::numeric_limits<Real<T>>::quiet_NaN();
    if constexpr (kIsComplex<T>) nan.im = nan.re;
    fill(x, nan, nan);
  }

 private:
  /// What prepare() found.
  struct Input {
    bool is_finite = true;
    /// Whether the system was left unscaled, so that system_ holds only its results.
    bool is_as_given = false;
    /// If so, that of the largest entry.
    int exponent = 0;
  };

  [[nodiscard]] constexpr int n() const { return static_cast<int>(lu_.rows); }

  [[nodiscard]] constexpr Stack<T> result(const Systems<T>& systems) const {
    return systems.inverts ? system_.inverse() : system_.solution();
  }

  static __device__ void copy(const Stack<const T>& from, const Stack<T>& to) {
    share_entries(Team(), from, [&](int i, int j) { to(i, j) = from(i, j); });
    Team().sync();
  }

  static __device__ void fill(const Stack<T>& to, T value, T diagonal) {
    share_entries(Team(), to, [&](int i, int j) { to(i, j) = i == j ? diagonal : value; });
    Team().sync();
  }

  /// Where all rows and columns are alike, scaling would be by about one power of two for the whole
  /// matrix, and so would change neither its rounding nor its status.
  [[nodiscard]] __device__ Input inspect(const Stack<const T>& b) const {
    const LineSizes<T> lines = measure_lines<T>(Team(), n(), lu_, [](int, int) {});
    bool plain = lines.are_in_range() &&
                 lines.is_like_heaviest(std::min(lines.lightest_row, lines.lightest_column));
    share(Team(), static_cast<int>(b.cols),
          [&](int j) { plain &= LineSizes<T>::is_in_range(column_key(b, j)); });
    return {true, !Team().any(!plain), exponent_of(size_of_key<T>(lines.heaviest))};
  }

  static __device__ int column_key(const Stack<const T>& b, int j) {
    int key = 0;
    for (int i = 0; i < b.rows; ++i) key = std::max(key, size_key(b(i, j)));
    return key;
  }

  __device__ void stage(const Stack<const T>& b) {
    system_.scale_right_sides(b);
    copy(system_.matrix(), lu_);
  }

  __device__ Status::Code attempt(const Systems<T>& systems, const Stack<const T>& a,
                                  const Stack<const T>& b, Input input, const LibraryWork& done) {
    const bool own = done.pivots == nullptr;
    const TeamLu<T, Team> lu(lu_, own ? pivots_ : done.pivots);
    if (own) lu.factor();
    const Status::Code pivots = done.met_zero_pivot ? Status::singular : pivot_status();
    if (pivots != Status::ok) return pivots;
    if (own && !systems.inverts) lu.solve(system_.solution(), false);

    const bool tested = !systems.exact && (systems.inverts || !passes_screen(b, input));
    if ((systems.inverts || tested) && !done.inverted) {
      start_inverse();
      lu.solve(system_.inverse().transposed(), true);
    }
    const bool regular =
        !tested || passes_test(input.is_as_given ? a : Stack<const T>(system_.matrix()));
    if (input.is_as_given) {
      // The test has read every entry, and fails on any that is not finite.
      if (systems.inverts && tested && regular) return Status::ok;
    } else if (!systems.exact && has_pivot_of_noise() && !is_finite(result(systems), Team())) {
      return Status::singular;
    } else if (systems.inverts) {
      system_.unscale_inverse();
    } else {
      system_.unscale_solution();
    }
    if (!is_finite(result(systems), Team())) return Status::non_finite;
    return regular ? Status::ok : Status::singular;
  }

  /// That of the first pivot which is zero or not finite.
  [[nodiscard]] __device__ Status::Code pivot_status() const {
    Candidate first;
    share(Team(), n(), [&](int k) {
      if (lu_(k, k) == T{} || !is_finite_value(lu_(k, k))) first = Larger()(first, {1, k});
    });
    first = Team().reduce(first, Larger());
    if (first.size == 0) return Status::ok;
    return lu_(first.place, first.place) == T{} ? Status::singular : Status::non_finite;
  }

  [[nodiscard]] __device__ bool has_pivot_of_noise() const {
    bool found = false;
    share(Team(), n(), [&](int k) { found |= magnitude(lu_(k, k)) < kEpsilon<T>; });
    return Team().any(found);
  }

  /// The test holds for the transposes too, which read a column-major matrix in its own order.
  [[nodiscard]] __device__ bool passes_test(const Stack<const T>& a) const {
    const Stack<const T> x = system_.inverse();
    const bool turned = a.is_columnwise();
    return passes_inverse_test<T>(turned ? a.transposed() : a, turned ? x.transposed() : x, Team());
  }

  /// An unscaled system is judged as if its matrix and each side had been scaled to about 1.
  [[nodiscard]] __device__ bool passes_screen(const Stack<const T>& b, Input input) const {
    const int exponent = input.is_as_given ? input.exponent : 0;
    bool sound = true;
    share(Team(), n(), [&](int k) {
      const Real<T> size = times_power_of_two(magnitude(lu_(k, k)), -exponent);
      sound &= pivot_is_sound<T>(size, kScaledWeight, n());
    });
    const Stack<T> x = system_.solution();
    share(Team(), static_cast<int>(x.cols), [&](int j) {
      Real<T> size = 0;
      int side_exponent = kZeroExponent;
      for (int i = 0; i < n(); ++i) {
        size += magnitude(x(i, j));
        side_exponent = std::max(side_exponent, exponent_of(b(i, j)));
      }
      if (input.is_as_given) size = times_power_of_two(size, exponent - side_exponent);
      sound &= solution_is_modest<T>(kScaledWeight * size);
    });
    return !Team().any(!sound);
  }

  Arena arena_;
  Equilibrated<T, Team> system_;
  Stack<T> lu_;
  int* pivots_;
  Input* input_;
};

}  // namespace shoal::cuda
