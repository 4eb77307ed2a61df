// Moves data between contiguous lines and vectors that hold one element of each line.

#if defined(SHOAL_SRC_CPU_TRANSPOSE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SRC_CPU_TRANSPOSE_INL
#undef SHOAL_SRC_CPU_TRANSPOSE_INL
#else
#define SHOAL_SRC_CPU_TRANSPOSE_INL
#endif

#include <algorithm>
#include <array>

#include "src/cpu/pack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// Where each lane's line starts.
template <class R>
using Lines = std::array<R*, kLanes<R>>;

/// Lines at equal distances. Lanes from `count` on repeat the last line, so that a part-filled
/// vector needs no masks and touches no other memory.
template <class R>
HWY_INLINE Lines<R> lines_from(R* first, Index stride, Index count) {
  Lines<R> lines;
  repeat(0, Fixed<kLanes<R>>(), [&](int lane) SHOAL_INLINE_LAMBDA {
    lines[lane] = first;
    first += lane + 1 < count ? stride : 0;
  });
  return lines;
}

namespace strip {

// Lines move in strips of 128 or 256 bits: loads and stores then do the widest exchanges for free,
// and short lines waste little.
template <class R>
inline constexpr int kNarrow = std::min(kLanes<R>, 16 / static_cast<int>(sizeof(R)));
template <class R>
inline constexpr int kWide = std::max(kNarrow<R>, kLanes<R> / 2);

/// Transposes each square of Width lanes by Width vectors.
template <class R, int Width>
HWY_INLINE void transpose_squares(std::array<Vec<R>, Width>& v) {
  if constexpr (Width > 1) {
    constexpr int kBlock = kNarrow<R>;
    const Tag<R> d;
    repeat(0, Fixed<kBlock / 2>(), [&](int) SHOAL_INLINE_LAMBDA {
      const auto old = v;
      repeat(0, Fixed<Width / 2>(), [&](int pair) SHOAL_INLINE_LAMBDA {
        const int from = pair / (kBlock / 2) * kBlock + pair % (kBlock / 2);
        v[2 * pair] = hn::InterleaveLower(d, old[from], old[from + kBlock / 2]);
        v[2 * pair + 1] = hn::InterleaveUpper(d, old[from], old[from + kBlock / 2]);
      });
    });
    repeat(kBlock, Fixed<Width>(), [&](int i) SHOAL_INLINE_LAMBDA {
      const auto low = v[i - kBlock];
      v[i - kBlock] = hn::OddEvenBlocks(hn::SwapAdjacentBlocks(v[i]), low);
      v[i] = hn::OddEvenBlocks(v[i], hn::SwapAdjacentBlocks(low));
    });
  }
}

/// Width reals from each of the lines `lane`, `lane` + Width, ... that fit in one vector of D.
template <int Width, class D, class R>
HWY_INLINE hn::Vec<D> load(D d, const Lines<R>& lines, int lane, Index at) {
  constexpr int kCount = static_cast<int>(hn::MaxLanes(D()));
  if constexpr (kCount == Width) {
    return hn::LoadU(d, lines[lane] + at);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load<Width, hn::Half<D>, R>(half, lines, lane + kCount / 2, at),
                       load<Width, hn::Half<D>, R>(half, lines, lane, at));
  }
}

/// The reverse, for all the vectors of a square, highest lane first.
template <int Width, class D, class R>
HWY_INLINE void store(D d, const std::array<hn::Vec<D>, Width>& v, const Lines<R>& lines, int lane,
                      Index at) {
  constexpr int kCount = static_cast<int>(hn::MaxLanes(D()));
  if constexpr (kCount == Width) {
    repeat(0, Fixed<Width>(), [&](int i) SHOAL_INLINE_LAMBDA {
      hn::StoreU(v[Width - 1 - i], d, lines[lane + Width - 1 - i] + at);
    });
  } else {
    const hn::Half<D> half;
    std::array<hn::Vec<hn::Half<D>>, Width> halves;
    repeat(0, Fixed<Width>(),
           [&](int i) SHOAL_INLINE_LAMBDA { halves[i] = hn::UpperHalf(half, v[i]); });
    store<Width, hn::Half<D>, R>(half, halves, lines, lane + kCount / 2, at);
    repeat(0, Fixed<Width>(),
           [&](int i) SHOAL_INLINE_LAMBDA { halves[i] = hn::LowerHalf(half, v[i]); });
    store<Width, hn::Half<D>, R>(half, halves, lines, lane, at);
  }
}

/// Covers a length, which may be Fixed, with move(start, Fixed<width>()). The last may overlap.
template <class R, class Length, class Move>
HWY_INLINE void cover(Length length, const Move& move) {
  if (length < kNarrow<R>) {
    for (Index at = 0; at < length; ++at) move(at, Fixed<1>());
    return;
  }
  const Index last = length - kWide<R>;
  Index at = 0;
  if (last >= 0) {
    const Index stop = kWide<R> == kNarrow<R> ? length : length - kNarrow<R>;
    if constexpr (std::is_integral_v<Length>) {
      for (; at < stop; at += kWide<R>) move(std::min(at, last), Fixed<kWide<R>>());
    } else {
#pragma GCC unroll 16
      for (; at < stop; at += kWide<R>) move(std::min(at, last), Fixed<kWide<R>>());
    }
  }
  if constexpr (kWide<R> != kNarrow<R>) {
    for (; at < length; at += kNarrow<R>) {
      move(std::min<Index>(at, length - kNarrow<R>), Fixed<kNarrow<R>>());
    }
  }
}

}  // namespace strip

/// Calls sink(i, vector) with element i of every line, at least once for each i below `length`.
template <class R, class Length, class Sink>
HWY_INLINE void read_across(const Lines<const R> lines, Length length, const Sink& sink) {
  strip::cover<R>(length, [&]<int Width>(Index at, Fixed<Width> width) SHOAL_INLINE_LAMBDA {
    std::array<Vec<R>, Width> v;
    repeat(0, width, [&](int i) SHOAL_INLINE_LAMBDA {
      v[i] = strip::load<Width, Tag<R>, const R>({}, lines, i, at);
    });
    strip::transpose_squares<R, Width>(v);
    repeat(0, width, [&](int i) SHOAL_INLINE_LAMBDA { sink(at + i, v[i]); });
  });
}

/// Writes the vector source(i) to element i of every line. Where lanes share a line, the lowest
/// lane's values stay.
template <class R, class Length, class Source>
HWY_INLINE void write_across(const Lines<R> lines, Length length, const Source& source) {
  strip::cover<R>(length, [&]<int Width>(Index at, Fixed<Width> width) SHOAL_INLINE_LAMBDA {
    std::array<Vec<R>, Width> v;
    repeat(0, width, [&](int i) SHOAL_INLINE_LAMBDA { v[i] = source(at + i); });
    strip::transpose_squares<R, Width>(v);
    strip::store<Width, Tag<R>, R>({}, v, lines, 0, at);
  });
}

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
