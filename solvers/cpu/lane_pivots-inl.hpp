// Moves LAPACK's pivots to and from groups with one matrix per lane.

#if defined(SHOAL_SOLVERS_CPU_LANE_PIVOTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_LANE_PIVOTS_INL
#undef SHOAL_SOLVERS_CPU_LANE_PIVOTS_INL
#else
#define SHOAL_SOLVERS_CPU_LANE_PIVOTS_INL
#endif

#include <cstdint>

#include "src/cpu/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// The integers travel as floats, whose groups may be twice as wide as those of T.
template <class T>
class LanePivots {
  using Floats = hn::Rebind<float, Tag<T>>;
  using Integers = hn::Rebind<std::int32_t, Tag<T>>;
  static constexpr bool kIsSingle = sizeof(Real<T>) == sizeof(float);

 public:
  /// Rounds a number of groups down so that the floats' groups are whole, if there are several.
  static Index fit(Index groups) { return groups > 1 && !kIsSingle ? groups / 2 * 2 : groups; }

  LanePivots(const Stack<const std::int32_t>& pivots, Index groups, Arena& arena)
      : pivots_(pivots.over(reinterpret_cast<const float*>(pivots.data))),
        block_{arena.take<float>(round_up<Index>(groups * kLanes<T>, kLanes<float>) * pivots.rows),
               pivots.rows * kLanes<float>},
        operand_(pivots_, arena) {}

  void bind() { operand_.bind(pivots_, 1, true); }

  HWY_INLINE void load(Index first, Index count) const {
    operand_.load(pivots_.from(first), count, block_);
  }
  HWY_INLINE void store(const Stack<std::int32_t>& to, Index count) const {
    operand_.store(to.over(reinterpret_cast<float*>(to.data)), count, block_);
  }

  /// The pivots of one group, as rows that count from 0.
  struct Rows {
    float* data;

    [[nodiscard]] HWY_INLINE Vec<T> get(Index k) const {
      const auto pivots = hn::BitCast(Integers(), hn::Load(Floats(), data + k * kLanes<float>));
      if constexpr (kIsSingle) {
        return hn::Sub(hn::ConvertTo(Tag<T>(), pivots), splat<T>(1));
      } else {
        return hn::Sub(hn::PromoteTo(Tag<T>(), pivots), splat<T>(1));
      }
    }

    HWY_INLINE void set(Index k, Vec<T> rows) const {
      hn::Vec<Integers> pivots;
      if constexpr (kIsSingle) {
        pivots = hn::ConvertTo(Integers(), hn::Add(rows, splat<T>(1)));
      } else {
        pivots = hn::DemoteTo(Integers(), hn::Add(rows, splat<T>(1)));
      }
      hn::Store(hn::BitCast(Floats(), pivots), Floats(), data + k * kLanes<float>);
    }
  };

  [[nodiscard]] HWY_INLINE Rows group(Index number) const {
    const Index first = number * kLanes<T>;
    return {block_.group(first / kLanes<float>) + first % kLanes<float>};
  }

 private:
  Stack<const float> pivots_;
  LaneBlock<float> block_;
  LaneOperand<float> operand_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
