// Forward and back substitution with one system per lane. M is as in substitution-inl.hpp.

#if defined(SHOAL_SOLVERS_CPU_SUBSTITUTION_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_SUBSTITUTION_LANES_INL
#undef SHOAL_SOLVERS_CPU_SUBSTITUTION_LANES_INL
#else
#define SHOAL_SOLVERS_CPU_SUBSTITUTION_LANES_INL
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "solvers/cpu/lane_pivots-inl.hpp"
#include "solvers/cpu/substitution-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// The unknowns that are in registers at once.
template <class T>
inline constexpr int kBandRows = kRegisters / (4 * kParts<T>);

/// Some rows of a lower triangle, from their first entry. An upper triangle is a lower one when
/// seen from its last entry. The strides count reals.
template <class T>
struct Band {
  const Real<T>* entries;
  Index down;
  Index right;
};

/// Gives the bands of a group's M that is in scratch.
template <class T, class Pitch>
struct LoadedBands {
  LaneMatrix<T, Pitch> m;

  template <bool Lower>
  HWY_INLINE Band<T> get(int n, int done, int /*count*/, bool turned) const {
    constexpr Index kStep = Lower ? Pack<T>::kSize : -Pack<T>::kSize;
    const int corner = Lower ? 0 : n - 1;
    const Index down = (turned ? 1 : m.pitch) * kStep;
    return {m.at(corner, corner) + done * down, down, (turned ? m.pitch : 1) * kStep};
  }
};

/// Transposes each band from memory when its turn comes, so that scratch stays in the L1 cache. The
/// next group is fetched meanwhile. M has contiguous rows, longer than a vector, and is never
/// turned.
template <class T>
class StreamedBands {
  using R = Real<T>;

 public:
  StreamedBands(Index n, Arena& arena)
      : scratch_(arena.take<R>(kBandRows<T> * n * Pack<T>::kSize)) {}

  /// Moves on to the `count` matrices from `m` on.
  void start(const Stack<const T>& m, Index count) {
    const Index bytes = kLanes<T> * m.batch_stride * Index{sizeof(T)};
    if (step_ == 0 && vectors_ > 0) step_ = std::min<Index>(ceil_div(bytes, vectors_), kCacheLine);
    next_ = reinterpret_cast<std::uintptr_t>(m.data) + bytes;
    m_ = m;
    count_ = count;
  }

  template <bool Lower>
  HWY_INLINE Band<T> get(int n, int done, int count, bool /*turned*/) {
    for (int r = 0; r < count; ++r) {
      const int length = std::max(done + r + 1, strip::kWide<R> / kParts<T>);
      const int start = Lower ? 0 : n - length;
      read(&m_(Lower ? done + r : n - 1 - done - r, start), length, r * n + start);
    }
    constexpr Index kSize = Pack<T>::kSize;
    return {scratch_ + (Lower ? 0 : (n - 1) * kSize), n * kSize, Lower ? kSize : -kSize};
  }

 private:
  HWY_INLINE void read(const T* row, int length, Index pack) {
    R* const target = scratch_ + pack * Pack<T>::kSize;
    const Index stride = m_.batch_stride * kParts<T>;
    const Index step = step_;
    std::uintptr_t next = next_;
    Index vectors = 0;
    read_across<R>(count_ >= kLanes<T> ? lines_from(reals(row), stride, kLanes<T>)
                                       : lines_from(reals(row), stride, count_),
                   length * kParts<T>, [&](Index i, Vec<T> values) SHOAL_INLINE_LAMBDA {
                     hn::Store(values, Tag<T>(), target + i * kLanes<T>);
                     prefetch_line<Cache::l1>(next);
                     next += step;
                     ++vectors;
                   });
    next_ = next;
    vectors_ += vectors;
  }

  R* scratch_;
  Stack<const T> m_;
  Index count_ = 0;
  /// What to fetch next. It moves by `step_` for each vector, of which the first group gives a
  /// count.
  std::uintptr_t next_ = 0;
  Index step_ = 0;
  Index vectors_ = 0;
};

/// Solves for the `sides` columns of `x`, in place.
template <class T, class Size, class Sides, class Bands>
class SubstitutionGroup {
  using Pivots = typename LanePivots<T>::Rows;
  static constexpr int kRows =
      std::conditional_t<std::is_integral_v<Size>, Fixed<kBandRows<T>>, Size>::value;
  /// The others' operands prefetch as they move.
  static constexpr bool kTicks =
      std::is_integral_v<Size> && !std::is_same_v<Bands, StreamedBands<T>>;

 public:
  HWY_INLINE SubstitutionGroup(Bands& bands, Real<T>* x, Size n, Sides sides, const Recipe& recipe)
      : bands_(bands), x_{x, sides}, n_(n), sides_(sides), recipe_(recipe) {}

  /// Returns the lanes that can be trusted.
  HWY_INLINE Mask<T> solve(const Pivots pivots, Prefetch& prefetch) const {
    const bool adjoint = recipe_.is_hermitian();
    Mask<T> trusted = hn::FirstN(Tag<T>(), kLanes<T>);
    if (!adjoint && !recipe_.transposed) exchange<false>(pivots, trusted, prefetch);
    // The kernel conjugates M.
    if (!recipe_.conjugated) conjugate_sides();
    substitute<true>(false, trusted, prefetch);
    if (adjoint) conjugate_sides();
    substitute<false>(adjoint, trusted, prefetch);
    // Any value that is not finite reaches the last unknown.
    auto watch = hn::Zero(Tag<T>());
    for (int j = 0; j < sides_; ++j) watch = watch_finite(watch, x_.get(0, j));
    if (recipe_.conjugated == adjoint) conjugate_sides();
    if (!adjoint && recipe_.transposed) exchange<true>(pivots, trusted, prefetch);
    return hn::And(trusted, hn::Eq(watch, hn::Zero(Tag<T>())));
  }

 private:
  /// Also distrusts the lanes with an invalid pivot.
  template <bool Backward>
  HWY_INLINE void exchange(const Pivots pivots, Mask<T>& trusted, Prefetch& prefetch) const {
    repeat(0, n_, [&](int step) SHOAL_INLINE_LAMBDA {
      const int k = Backward ? n_ - 1 - step : step;
      const Vec<T> row = pivots.get(k);
      trusted =
          hn::And(trusted, hn::And(hn::Ge(row, row_number<T>(k)), hn::Lt(row, row_number<T>(n_))));
      exchange_rows<T>(x_, n_, k, row, sides_);
      if (kTicks && (n_ - k) % 4 == 0) prefetch.tick();
    });
  }

  HWY_INLINE void conjugate_sides() const {
    for (int i = 0; kIsComplex<T> && i < n_; ++i) {
      for (int j = 0; j < sides_; ++j) x_.set(i, j, conjugate(x_.get(i, j)));
    }
  }

  /// With `turned`, the triangle is that of M's transpose.
  template <bool Lower>
  HWY_INLINE void substitute(bool turned, Mask<T>& trusted, Prefetch& prefetch) const {
    const bool unit = has_unit_diagonal(recipe_, Lower);
    const Index next = sides_ * (Lower ? Pack<T>::kSize : -Pack<T>::kSize);
    // Only the first rows, which wait for no others, may be fewer than kRows.
    for (int done = 0, count = (n_ - 1) % kRows + 1; done < n_; done += count, count = kRows) {
      const auto [first, down, right] = bands_.template get<Lower>(n_, done, count, turned);
      std::array<Pack<T>, kRows> reciprocals;
      repeat(0, Fixed<kRows>(), [&](int r) SHOAL_INLINE_LAMBDA {
        reciprocals[r] = Pack<T>::all(1);
        if (unit || r >= count) return;
        const Pack<T> diagonal = Pack<T>::load(first + r * down + (done + r) * right);
        trusted = hn::And(trusted, has_reciprocal(diagonal));
        reciprocals[r] = conjugate(reciprocal_of(diagonal));
      });
      for (int j = 0; j < sides_; ++j) {
        Real<T>* const x = x_.at(Lower ? 0 : n_ - 1, j);
        std::array<Pack<T>, kRows> sums;
        repeat(0, Fixed<kRows>(), [&](int r) SHOAL_INLINE_LAMBDA {
          sums[r] = Pack<T>::load(x + (done + std::min(r, count - 1)) * next);
        });
        const Real<T>* entries = first;
        for (int known = 0; known < done; ++known, entries += right) {
          const Pack<T> value = Pack<T>::load_once(x + known * next);
          repeat(0, Fixed<kRows>(), [&](int r) SHOAL_INLINE_LAMBDA {
            sums[r] = subtract_conjugated(sums[r], value, Pack<T>::load(entries + r * down));
          });
        }
        repeat(0, Fixed<kRows>(), [&](int r) SHOAL_INLINE_LAMBDA {
          if (r >= count) return;
          repeat(0, Fixed<kRows>(), [&](int c) SHOAL_INLINE_LAMBDA {
            if (c >= r) return;
            sums[r] = subtract_conjugated(sums[r], sums[c],
                                          Pack<T>::load(entries + r * down + c * right));
          });
          if (!unit) sums[r] = mul(sums[r], reciprocals[r]);
          sums[r].store(x + (done + r) * next);
        });
        for (int i = 0; kTicks && i <= done; i += 8) prefetch.tick();
      }
    }
  }

  Bands& bands_;
  LaneMatrix<T, Sides> x_;
  Size n_;
  Sides sides_;
  const Recipe& recipe_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
