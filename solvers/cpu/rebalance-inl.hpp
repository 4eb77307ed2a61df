// Row scaling protects the choice of pivots from rows of unlike scale. But if it is the columns
// that differ, scaling a row by its largest entry blows up the rows that miss the heavy columns,
// and they win pivots that they should not. So unlike rows are also measured with the columns
// scaled first, and the scaling that gives the larger determinant is kept. On a tie, a light column
// decides.

#if defined(SHOAL_SOLVERS_CPU_REBALANCE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_REBALANCE_INL
#undef SHOAL_SOLVERS_CPU_REBALANCE_INL
#else
#define SHOAL_SOLVERS_CPU_REBALANCE_INL
#endif

#include <limits>

#include "src/cpu/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// Whether row scales from `least` to `greatest` differ enough to mislead the choice of pivots.
template <class T>
HWY_INLINE Mask<T> are_unlike(Vec<T> least, Vec<T> greatest) {
  return hn::Gt(hn::Mul(greatest, splat<T>(0.125)), least);
}

/// Whether they differ by nearly the precision. If the columns' weights do too, rounding noise can
/// win a pivot, or an entry that matters can underflow. The careful path's scaling prevents both.
template <class T>
HWY_INLINE Mask<T> are_wild(Vec<T> least, Vec<T> greatest) {
  return hn::Gt(hn::Mul(greatest, splat<T>(16 * kEpsilon<T>)), least);
}

/// `get(i, j)` is entry (i, j) of the matrix with its rows multiplied by `scales`. Without Tiled,
/// lanes are matrices; with it they are rows of one matrix, i counts blocks, and padding has scale
/// 0. Leaves in `corrections` the powers of two by which to multiply `unlike` matrices' rows again.
template <class T, bool Tiled, class Get>
HWY_INLINE void find_row_corrections(const Get& get, int rows, int cols, Mask<T> unlike,
                                     LaneValues<T> scales, LaneValues<T> column_scales,
                                     LaneValues<T> corrections) {
  const Tag<T> d;
  const hn::RebindToSigned<Tag<T>> integers;
  const auto zero = hn::Zero(d);
  const auto over_rows = [&](Vec<T> values) SHOAL_INLINE_LAMBDA {
    return Tiled ? hn::MaxOfLanes(d, values) : values;
  };
  const auto exponent = [&](Vec<T> power) SHOAL_INLINE_LAMBDA {
    constexpr int kBias = std::numeric_limits<Real<T>>::max_exponent - 1;
    constexpr int kMantissaBits = std::numeric_limits<Real<T>>::digits - 1;
    return hn::Sub(hn::ShiftRight<kMantissaBits>(hn::BitCast(integers, power)),
                   hn::Set(integers, kBias));
  };

  for (int i = 0; i < rows; ++i) {  // For now, the factors that undo the scales.
    const auto undo = hn::Mul(unit_scale<T>(scales.get(i)), splat<T>(0.5));
    corrections.set(i, hn::IfThenElseZero(hn::Gt(scales.get(i), zero), undo));
  }
  auto gain = hn::Zero(integers);  // In log2 of the determinant.
  auto lightest = hn::Inf(d);
  auto smallest_scale = hn::Inf(d);
  for (int j = 0; j < cols; ++j) {
    auto weight = zero;
    auto size = zero;
    for (int i = 0; i < rows; ++i) {
      weight = hn::Max(weight, magnitude(get(i, j)));
      size = hn::Max(size, hn::Mul(magnitude(get(i, j)), corrections.get(i)));
    }
    weight = over_rows(weight);
    const auto scale = unit_scale<T>(over_rows(size));
    column_scales.set(j, scale);
    lightest = hn::Min(lightest, weight);
    smallest_scale = hn::Min(smallest_scale, scale);
    gain = hn::Add(gain, hn::Sub(exponent(scale), exponent(unit_scale<T>(weight))));
  }
  auto row_gain = hn::Zero(integers);
  auto largest_factor = zero;
  for (int i = 0; i < rows; ++i) {
    auto size = zero;
    for (int j = 0; j < cols; ++j) {
      size = hn::Max(size, hn::Mul(magnitude(get(i, j)), column_scales.get(j)));
    }
    const auto factor =
        hn::IfThenElse(hn::Gt(scales.get(i), zero), unit_scale<T>(size), splat<T>(1));
    row_gain = hn::Add(row_gain, exponent(factor));
    largest_factor = hn::Max(largest_factor, factor);
    corrections.set(i, hn::Mul(factor, smallest_scale));  // The heaviest column stays about 1.
  }
  gain = hn::Add(gain, Tiled ? hn::SumOfLanes(integers, row_gain) : row_gain);
  // A row or column of zeros has no scale, and must stay as it is to give a pivot of zero.
  const auto no_zeros = hn::And(hn::Gt(lightest, zero), hn::IsFinite(over_rows(largest_factor)));
  const auto light = hn::Lt(lightest, splat<T>(2));
  gain = hn::Add(gain, hn::IfThenElseZero(hn::RebindMask(integers, light), hn::Set(integers, 1)));
  const auto better =
      hn::And(hn::And(unlike, no_zeros), hn::RebindMask(d, hn::Gt(gain, hn::Zero(integers))));
  for (int i = 0; i < rows; ++i) {
    corrections.set(i, hn::IfThenElse(better, corrections.get(i), splat<T>(1)));
  }
}

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
