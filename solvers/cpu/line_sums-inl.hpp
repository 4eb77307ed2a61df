// The registers of a left-looking kernel: a few packs of each of a few lines, from which multiples
// of finished lines are subtracted.

#if defined(SHOAL_SOLVERS_CPU_LINE_SUMS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_LINE_SUMS_INL
#undef SHOAL_SOLVERS_CPU_LINE_SUMS_INL
#else
#define SHOAL_SOLVERS_CPU_LINE_SUMS_INL
#endif

#include <algorithm>
#include <array>

#include "solvers/cpu/triangle-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// The lines of a step, whose diagonal entries are in one block. Two packs of each fill half of the
/// registers.
template <class T>
inline constexpr int kStepLines = std::min(kLanes<T>, kRegisters / (4 * kParts<T>));

/// With `Conjugate`, weights and reciprocals are conjugated.
template <class T, int Count, int Blocks, bool Conjugate>
struct LineSums {
  using R = Real<T>;
  using Values = std::array<Pack<T>, Blocks>;

  std::array<Values, Count> lines;

  template <class Body>
  static HWY_INLINE void each_line(const Body& body) {
    repeat(0, Fixed<Count>(), body);
  }
  template <class Body>
  static HWY_INLINE void each_block(const Body& body) {
    repeat(0, Fixed<Blocks>(), body);
  }

  static HWY_INLINE Values load(const R* from) {
    Values values;
    each_block([&](int b) SHOAL_INLINE_LAMBDA {
      values[b] = Pack<T>::load_once(from + b * Pack<T>::kSize);
    });
    return values;
  }

  HWY_INLINE void store(int line, R* to) const {
    each_block([&](int b) SHOAL_INLINE_LAMBDA { lines[line][b].store(to + b * Pack<T>::kSize); });
  }

  /// `weight` is a lane of a pack in memory.
  HWY_INLINE void subtract(int line, const Values& values, const R* weight) {
    const Pack<T> factor = Pack<T>::broadcast(weight);
    each_block([&](int b) SHOAL_INLINE_LAMBDA {
      lines[line][b] = subtract_product<Conjugate>(lines[line][b], values[b], factor);
    });
  }

  HWY_INLINE void multiply(int line, const R* reciprocal) {
    const Pack<T> given = Pack<T>::broadcast(reciprocal);
    const Pack<T> factor = Conjugate ? conjugate(given) : given;
    each_block([&](int b) SHOAL_INLINE_LAMBDA { lines[line][b] = mul(lines[line][b], factor); });
  }

  /// Takes lines [first, last) through a triangle. In turn each is given to finish(line), and
  /// subtracted from those still to come with the weight at weight_at(other, line).
  template <bool Backward, class Finish, class WeightAt>
  HWY_INLINE void substitute(int first, int last, const Finish& finish, const WeightAt& weight_at) {
    const auto line_of = [](int step) { return Backward ? Count - 1 - step : step; };
    each_line([&](int step) SHOAL_INLINE_LAMBDA {
      const int line = line_of(step);
      if (line < first || line >= last) return;
      finish(line);
      repeat(step + 1, Fixed<Count>(), [&](int later) SHOAL_INLINE_LAMBDA {
        subtract(line_of(later), lines[line], weight_at(line_of(later), line));
      });
    });
  }
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
