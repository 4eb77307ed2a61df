// The path for matrices that a fast kernel would not vouch for. It alone decides that one failed.

#if defined(SHOAL_SOLVERS_CPU_CAREFUL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_CAREFUL_INL
#undef SHOAL_SOLVERS_CPU_CAREFUL_INL
#else
#define SHOAL_SOLVERS_CPU_CAREFUL_INL
#endif

#include "solvers/cpu/tile_solver-inl.hpp"
#include "solvers/equilibrated.hpp"
#include "solvers/singular_option.hpp"
#include "solvers/singularity.hpp"
#include "src/cpu/batch.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// Takes any strides. A result stays in scratch until the next call.
template <class T>
class CarefulSolver {
 public:
  CarefulSolver(const Piece& piece, int most_right_sides, Arena& arena)
      : singular_(singular_option(piece.call().options)),
        tile_(static_cast<int>(piece.operand<T>(0).rows), most_right_sides, arena),
        system_(piece.operand<T>(0).rows, most_right_sides, arena) {}

  /// The fast kernel underneath.
  TileSolver<T>& tile() { return tile_; }

  [[nodiscard]] Stack<const T> inverse() const { return system_.inverse(); }
  [[nodiscard]] Stack<const T> solution() const { return system_.solution(); }

  HWY_NOINLINE Status::Code invert(const Stack<const T>& a) {
    if (!is_finite(a)) return Status::non_finite;
    const Stack<const T> scaled = system_.scale_matrix(a);
    tile_.invert(scaled, idle_);
    if (tile_.pivot_status() != Status::ok) return tile_.pivot_status();
    const bool regular = is_regular(scaled);
    if (overflows_from_noise(inverse())) return Status::singular;
    system_.unscale_inverse();
    if (!is_finite(inverse())) return Status::non_finite;
    return regular ? Status::ok : Status::singular;
  }

  HWY_NOINLINE Status::Code solve(const Stack<const T>& a, const Stack<const T>& b) {
    if (!is_finite(a) || !is_finite(b)) return Status::non_finite;
    const Stack<const T> scaled = system_.scale_matrix(a);
    const Verdict verdict = tile_.solve(scaled, system_.scale_right_sides(b), idle_);
    if (tile_.pivot_status() != Status::ok) return tile_.pivot_status();
    tile_.store_solution(system_.solution());
    if (overflows_from_noise(solution())) return Status::singular;
    system_.unscale_solution();
    if (!is_finite(solution())) return Status::non_finite;
    return verdict == Verdict::trusted || confirms(scaled) ? Status::ok : Status::singular;
  }

  /// Whether a solution with `a` stands, which it does if `a` is not singular. Leaves it in tile().
  bool confirms(const Stack<const T>& a) {
    if (singular_ == Singular::exact) return true;
    if (tile_.invert(a, idle_) == Verdict::trusted) return true;
    return tile_.pivot_status() == Status::ok && is_regular(a);
  }

  /// Whether the inverse that tile() holds of `a` passes the test of singularity. It is then in
  /// inverse().
  bool is_regular(const Stack<const T>& a) {
    tile_.store_inverse(system_.inverse());
    return singular_ == Singular::exact || passes_inverse_test(a, inverse());
  }

 private:
  /// Whether the scaled system's result overflows because a pivot is only rounding noise.
  [[nodiscard]] bool overflows_from_noise(const Stack<const T>& result) const {
    return singular_ != Singular::exact && tile_.least_pivot() < kEpsilon<T> && !is_finite(result);
  }

  Prefetch idle_;
  Singular singular_;
  TileSolver<T> tile_;
  Equilibrated<T> system_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
