// The search for a pivot in a tile's column is one integer maximum. A key is a magnitude whose
// lowest bits are replaced by a code for its row, which costs the comparison 9 bits of precision.

#if defined(SHOAL_SOLVERS_CPU_PIVOT_KEYS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_PIVOT_KEYS_INL
#undef SHOAL_SOLVERS_CPU_PIVOT_KEYS_INL
#else
#define SHOAL_SOLVERS_CPU_PIVOT_KEYS_INL
#endif

#include <limits>

#include "solvers/cpu/own_size.hpp"
#include "solvers/cpu/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// A row's candidate is ANDed with a magnitude to make its key. It is 0 for a used or padding row.
template <class T>
class Candidates {
 public:
  using Key = hwy::MakeSigned<Real<T>>;
  using KeyTag = hn::RebindToSigned<Tag<T>>;
  using Keys = hn::Vec<KeyTag>;

  static constexpr Key kCodeMask = 511;
  // Row 511 can have the key of a used row, 0, which wins only when no other row is left.
  static_assert(kMaxOwnFactor - 1 <= kCodeMask);

  Candidates(int n, Arena& arena) : data_(arena.take<Key>(round_up(n, kLanes<T>))), n_(n) {}

  /// Opens the rows from `first_row` on, and closes the rest of its block.
  HWY_INLINE void reset(int first_row) const {
    const KeyTag d;
    for (int first = first_row / kLanes<T> * kLanes<T>; first < n_; first += kLanes<T>) {
      const Keys rows = hn::Add(hn::Iota(d, 0), hn::Set(d, first));
      const auto open =
          hn::AndNot(hn::Lt(rows, hn::Set(d, first_row)), hn::Lt(rows, hn::Set(d, n_)));
      hn::Store(hn::IfThenElseZero(open, hn::Sub(of_row(0), rows)), d, data_ + first);
    }
  }

  /// Those of the block that is `at` reals from the top of a column.
  [[nodiscard]] HWY_INLINE Keys get(Index at) const { return hn::Load(KeyTag(), place(at)); }
  HWY_INLINE void set(Index at, Keys values) const { hn::Store(values, KeyTag(), place(at)); }

  static HWY_INLINE Keys of_row(int row) { return hn::Set(KeyTag(), kAllBits - row); }
  static HWY_INLINE Keys of_key(Keys key) {
    return hn::Or(key, hn::Set(KeyTag(), kAllBits - kCodeMask));
  }
  static HWY_INLINE int row_of(Keys key) { return static_cast<int>(~hn::GetLane(key) & kCodeMask); }

  static HWY_INLINE Keys keys_of(Pack<T> values, Keys candidates) {
    // A real value's sign bit falls to the AND.
    const auto bits = hn::BitCast(KeyTag(), kIsComplex<T> ? magnitude(values) : values.part[0]);
    return hn::And(hn::Or(bits, hn::Set(KeyTag(), kCodeMask)), candidates);
  }

 private:
  static constexpr Key kAllBits = std::numeric_limits<Key>::max();

  [[nodiscard]] HWY_INLINE Key* place(Index at) const { return data_ + (at >> (kParts<T> - 1)); }

  Key* data_;
  int n_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
