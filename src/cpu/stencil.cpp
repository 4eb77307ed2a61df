#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/cpu/stencil.cpp"
#include "src/cpu/stencil.hpp"

#include <hwy/foreach_target.h>

#include <array>
#include <utility>

#include "src/cpu/instruction_set.hpp"
#include "src/cpu/pack-inl.hpp"
#include "src/cpu/prefetch.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {
namespace {

/// Steps through the vectors of all rows. A row's last may overlap the one before. After the very
/// last it stays there, so that a block of vectors needs no tail.
template <class T>
class Cursor {
 public:
  explicit Cursor(const Stencil& s)
      : s_(s),
        last_column_(s.width - kLanes<T>),
        rows_left_(s.rows.extent),
        planes_left_(s.planes.extent) {}

  [[nodiscard]] HWY_INLINE Index in() const { return in_ + column_; }
  [[nodiscard]] HWY_INLINE Index out() const { return out_ + column_; }

  HWY_INLINE void advance() {
    if (column_ < last_column_) {
      column_ = std::min(column_ + kLanes<T>, last_column_);
    } else if (rows_left_ > 1) {
      --rows_left_;
      move(s_.rows, 1);
    } else if (planes_left_ > 1) {
      --planes_left_;
      rows_left_ = s_.rows.extent;
      move(s_.rows, 1 - rows_left_);
      move(s_.planes, 1);
    }
  }

 private:
  HWY_INLINE void move(const Nest::Axis& axis, Index steps) {
    column_ = 0;
    in_ += steps * axis.strides[Stencil::kIn];
    out_ += steps * axis.strides[Stencil::kOut];
  }

  const Stencil& s_;
  Index last_column_;
  Index rows_left_;
  Index planes_left_;
  Index column_ = 0;
  Index in_ = 0;
  Index out_ = 0;
};

template <class T>
HWY_INLINE Vec<T> finished(Vec<T> sum, Vec<T> bias, bool relu) {
  const Vec<T> value = sum + bias;
  // Nothing is less than NaN.
  return hn::IfThenZeroElse(
      value < hn::Set(Tag<T>(), relu ? 0 : std::numeric_limits<T>::quiet_NaN()), value);
}

/// Keeps Filters by Vectors sums in registers, for vectors [begin, end) of all rows. Each block of
/// them also fetches one cache line of each row of `ahead`.
template <class T, int Filters, int Vectors>
void apply_filters(const Stencil& shared, Index first, Index begin, Index end,
                   Stencil::Ahead& ahead) {
  const Stencil s = shared;  // Stores could otherwise change it, as far as the compiler knows.
  const Tag<T> d;
  const T* const weights = static_cast<const T*>(s.weights) + first * s.terms;
  T* const out = static_cast<T*>(s.out) + first * s.filter_stride;
  Cursor<T> cursor(s);
  for (Index skipped = 0; skipped < begin; ++skipped) cursor.advance();
  for (Index at = begin; at < end; at += Vectors) {
    std::array<const T*, Vectors> sources;
    std::array<Index, Vectors> targets;
    std::array<std::array<Vec<T>, Vectors>, Filters> sums;
    repeat(0, Fixed<Vectors>(), [&](int v) SHOAL_INLINE_LAMBDA {
      sources[v] = static_cast<const T*>(s.in) + cursor.in();
      targets[v] = cursor.out();
      cursor.advance();
      repeat(0, Fixed<Filters>(), [&](int f) SHOAL_INLINE_LAMBDA { sums[f][v] = hn::Zero(d); });
    });
    std::uintptr_t wanted = ahead.bytes > 0 ? ahead.first : reinterpret_cast<std::uintptr_t>(s.in);
    const Index step = ahead.bytes > 0 ? ahead.step : 0;
    // With fewer filters, the loads set the pace.
    constexpr bool kFetches = Filters >= 4;
    if constexpr (kFetches)
      ahead = {ahead.first + kCacheLine, ahead.bytes - kCacheLine, ahead.step};
    for (Index t = 0; t < s.terms; ++t) {
      if constexpr (kFetches) prefetch_line(std::exchange(wanted, wanted + step));
      const Index offset = s.offsets[t];
      // With one weight at a time, four filters by three vectors just fit in 16 registers.
      std::array<Vec<T>, Vectors> values;
      repeat(0, Fixed<Vectors>(),
             [&](int v) SHOAL_INLINE_LAMBDA { values[v] = hn::LoadU(d, sources[v] + offset); });
      repeat(0, Fixed<Filters>(), [&](int f) SHOAL_INLINE_LAMBDA {
        const Vec<T> weight = hn::Set(d, weights[f * s.terms + t]);
        repeat(0, Fixed<Vectors>(), [&](int v) SHOAL_INLINE_LAMBDA {
          sums[f][v] = hn::MulAdd(values[v], weight, sums[f][v]);
        });
      });
    }
    repeat(0, Fixed<Filters>(), [&](int f) SHOAL_INLINE_LAMBDA {
      const Vec<T> bias = hn::Set(
          d, s.bias == nullptr ? 0 : static_cast<const T*>(s.bias)[(first + f) * s.bias_stride]);
      repeat(0, Fixed<Vectors>(), [&](int v) SHOAL_INLINE_LAMBDA {
        hn::StoreU(finished<T>(sums[f][v], bias, s.relu), d,
                   out + f * s.filter_stride + targets[v]);
      });
    });
  }
}

template <class T>
void apply_stencil(const Stencil& s) {
  const Index vectors = ceil_div<Index>(s.width, kLanes<T>) * s.rows.extent * s.planes.extent;
  Stencil::Ahead ahead = s.ahead;
  Index first = 0;
  if constexpr (kRegisters == 32) {
    // Up to three blocks of three vectors leave none over.
    const Index in_fours =
        std::max<Index>(vectors - 3 * (round_up<Index>(vectors, 4) - vectors), 0);
    for (; first + 6 <= s.filters && s.filters - first != 8; first += 6) {
      apply_filters<T, 6, 4>(s, first, 0, in_fours, ahead);
      if (in_fours < vectors) apply_filters<T, 6, 3>(s, first, in_fours, vectors, ahead);
    }
  }
  for (; first + 4 <= s.filters; first += 4)
    apply_filters<T, 4, kRegisters == 32 ? 4 : 3>(s, first, 0, vectors, ahead);
  for (; first + 2 <= s.filters; first += 2) apply_filters<T, 2, 4>(s, first, 0, vectors, ahead);
  if (first < s.filters) apply_filters<T, 1, 8>(s, first, 0, vectors, ahead);
}

template <class T>
void apply_across_channels(const Stencil& shared) {
  constexpr int kPixels = 8;
  const Stencil s = shared;
  const Tag<T> d;
  for (Index first = 0; first < s.rows.extent; first += kPixels) {
    const auto pixel = [&](int p, int track) SHOAL_INLINE_LAMBDA {
      return std::min(first + p, s.rows.extent - 1) * s.rows.strides[track];
    };
    std::array<const T*, kPixels> sources;
    repeat(0, Fixed<kPixels>(), [&](int p) SHOAL_INLINE_LAMBDA {
      sources[p] = static_cast<const T*>(s.in) + pixel(p, Stencil::kIn);
    });
    for (Index start = 0; start < s.width; start += kLanes<T>) {
      const Index channel = std::min(start, s.width - kLanes<T>);
      std::array<Vec<T>, kPixels> sums;
      repeat(0, Fixed<kPixels>(), [&](int p) SHOAL_INLINE_LAMBDA { sums[p] = hn::Zero(d); });
      for (Index t = 0; t < s.terms; ++t) {
        const Vec<T> weights =
            hn::LoadU(d, static_cast<const T*>(s.weights) + t * s.width + channel);
        const Index offset = s.offsets[t] + channel;
        repeat(0, Fixed<kPixels>(), [&](int p) SHOAL_INLINE_LAMBDA {
          sums[p] = hn::MulAdd(hn::LoadU(d, sources[p] + offset), weights, sums[p]);
        });
      }
      const Vec<T> bias =
          s.bias == nullptr ? hn::Zero(d) : hn::LoadU(d, static_cast<const T*>(s.bias) + channel);
      repeat(0, Fixed<kPixels>(), [&](int p) SHOAL_INLINE_LAMBDA {
        hn::StoreU(finished<T>(sums[p], bias, s.relu), d,
                   static_cast<T*>(s.out) + pixel(p, Stencil::kOut) + channel);
      });
    }
  }
}

/// The sums of so many pixels, by so many vectors of filters, fill the registers.
constexpr int kPixelsAtOnce = kRegisters == 32 ? 8 : 6;
constexpr int kMostVectors = kRegisters == 32 ? 3 : 2;

/// Steps through a nest, a few pixels at a time. The last is repeated to fill up.
class PixelCursor {
 public:
  /// With `halves`, it takes only the first half of the outermost axis.
  PixelCursor(const Nest& nest, bool halves) : nest_(nest), at_(nest.origin) {
    if (halves) {
      auto& [extent, strides] = nest_.axes[std::max(nest.rank - 1, 0)];
      for (int track = 0; track < Nest::kTracks; ++track) twin[track] = extent / 2 * strides[track];
      extent -= extent / 2;
    }
    left_ = nest_.count();
  }

  /// Returns whether there were any.
  HWY_INLINE bool advance() {
    if (left_ == 0) return false;
    const auto [extent, strides] = nest_.axes[0];
    if (places_[0] + kPixelsAtOnce < extent) {
      repeat(0, Fixed<kPixelsAtOnce>(), [&](int p) SHOAL_INLINE_LAMBDA {
        in[p] = at_[Stencil::kIn] + p * strides[Stencil::kIn];
        out[p] = at_[Stencil::kOut] + p * strides[Stencil::kOut];
      });
      move(0, kPixelsAtOnce);
      left_ -= kPixelsAtOnce;
      return true;
    }
    for (int p = 0; p < kPixelsAtOnce; ++p) {
      in[p] = at_[Stencil::kIn];
      out[p] = at_[Stencil::kOut];
      left_ = std::max<Index>(left_ - 1, 0);
      if (left_ == 0) continue;
      int axis = 0;
      for (; places_[axis] + 1 == nest_.axes[axis].extent; ++axis) move(axis, -places_[axis]);
      move(axis, 1);
    }
    return true;
  }

  /// From a pixel to its like in the set after next.
  [[nodiscard]] HWY_INLINE Index bytes_ahead(int track, Index size) const {
    return 2 * kPixelsAtOnce * nest_.axes[0].strides[track] * size;
  }

  std::array<Index, kPixelsAtOnce> in = {};
  std::array<Index, kPixelsAtOnce> out = {};
  /// From a pixel to its like in the second half, which may overlap the first.
  Nest::Offsets twin = {};

 private:
  HWY_INLINE void move(int axis, Index steps) {
    places_[axis] += steps;
    at_[Stencil::kIn] += steps * nest_.axes[axis].strides[Stencil::kIn];
    at_[Stencil::kOut] += steps * nest_.axes[axis].strides[Stencil::kOut];
  }

  Nest nest_;
  Nest::Offsets at_;
  Index left_ = 0;
  std::array<Index, Nest::kMaxAxes> places_ = {};
};

/// Asks for the next pixels of the input, a few bytes with each term.
struct Fetch {
  std::uintptr_t next;
  Index step;
};

/// For the vectors of a group's filters from `first`. With `Twins`, there is only one, and the sums
/// that a second would have are those of the pixels' twins.
template <class T, int Vectors, bool Twins = false>
HWY_NOINLINE void apply_vectors(const FilterStencil& s, const PixelCursor& pixels, Index group,
                                Index first, const T* weights, Fetch& fetch) {
  constexpr int kDistinct = Twins ? 1 : Vectors;
  const Index twin = Twins ? pixels.twin[Stencil::kIn] : 0;
  const Tag<T> d;
  std::array<const T*, kPixelsAtOnce> sources;
  std::array<std::array<Vec<T>, Vectors>, kPixelsAtOnce> sums;
  repeat(0, Fixed<kPixelsAtOnce>(), [&](int p) SHOAL_INLINE_LAMBDA {
    sources[p] = static_cast<const T*>(s.in) + group * s.group_stride + pixels.in[p];
    repeat(0, Fixed<Vectors>(), [&](int v) SHOAL_INLINE_LAMBDA { sums[p][v] = hn::Zero(d); });
  });
  std::uintptr_t wanted = fetch.next;
  for (const FilterStencil::Term term : s.terms) {
    if constexpr (kDistinct > 1) prefetch_line(std::exchange(wanted, wanted + fetch.step));
    std::array<Vec<T>, Vectors> factors;
    repeat(0, Fixed<Vectors>(), [&](int v) SHOAL_INLINE_LAMBDA {
      factors[v] = hn::LoadU(d, weights + (term.weight * kDistinct + v % kDistinct) * kLanes<T>);
    });
    repeat(0, Fixed<kPixelsAtOnce>(), [&](int p) SHOAL_INLINE_LAMBDA {
      repeat(0, Fixed<Vectors>(), [&](int v) SHOAL_INLINE_LAMBDA {
        const Vec<T> value = hn::Set(d, sources[p][term.offset + v * twin]);
        sums[p][v] = hn::MulAdd(value, factors[v], sums[p][v]);
      });
    });
  }
  fetch.next = wanted;
  std::array<T*, Vectors> targets;
  std::array<Vec<T>, Vectors> biases;
  repeat(0, Fixed<Vectors>(), [&](int v) SHOAL_INLINE_LAMBDA {
    const Index filter =
        group * s.filters + std::min((first + v) * kLanes<T>, s.filters - kLanes<T>);
    targets[v] = static_cast<T*>(s.out) + filter + (Twins ? v * pixels.twin[Stencil::kOut] : 0);
    biases[v] =
        s.bias == nullptr ? hn::Zero(d) : hn::LoadU(d, static_cast<const T*>(s.bias) + filter);
  });
  const bool relu = s.relu;
  const Index ahead = pixels.bytes_ahead(Stencil::kOut, sizeof(T));
  repeat(0, Fixed<kPixelsAtOnce>(), [&](int p) SHOAL_INLINE_LAMBDA {
    const Index out = pixels.out[p];
    repeat(0, Fixed<Vectors>(), [&](int v) SHOAL_INLINE_LAMBDA {
      hn::StoreU(finished<T>(sums[p][v], biases[v], relu), d, targets[v] + out);
      prefetch_line(reinterpret_cast<std::uintptr_t>(targets[v] + out) + ahead);
    });
  });
}

template <class T>
void apply_across_filters(const FilterStencil& s) {
  const auto vectors = ceil_div<Index>(s.filters, kLanes<T>);
  // The sums of one vector are too few to keep the arithmetic busy.
  const std::array by_count{vectors == 1 ? apply_vectors<T, 2, true> : apply_vectors<T, 1>,
                            apply_vectors<T, 2>, apply_vectors<T, kMostVectors>};
  PixelCursor pixels(s.pixels, vectors == 1);
  const Index ahead = pixels.bytes_ahead(Stencil::kIn, sizeof(T));
  const Index steps = s.groups * ceil_div<Index>(vectors, kMostVectors) * std::ssize(s.terms);
  const Index step =
      std::min<Index>(ceil_div(std::abs(ahead) / 2, std::max<Index>(steps, 1)), kCacheLine);
  // The last term is the first to reach new memory.
  const Index farthest = s.terms.empty() ? 0 : s.terms.back().offset;
  while (pixels.advance()) {
    Fetch fetch{
        reinterpret_cast<std::uintptr_t>(static_cast<const T*>(s.in) + pixels.in[0] + farthest) +
            ahead,
        step};
    const auto* weights = static_cast<const T*>(s.weights);
    for (Index group = 0; group < s.groups; ++group) {
      for (Index first = 0, count = 0; first < vectors; first += count) {
        count = vectors_at_once(vectors - first, kMostVectors);
        by_count[count - 1](s, pixels, group, first, weights, fetch);
        weights += count * kLanes<T> * s.weights_per_filter;
      }
    }
  }
}

template <class T>
void rectify(void* data, Index count) {
  const Tag<T> d;
  auto* const values = static_cast<T*>(data);
  Index at = 0;
  for (; at + kLanes<T> <= count; at += kLanes<T>)
    hn::StoreU(finished<T>(hn::LoadU(d, values + at), hn::Zero(d), true), d, values + at);
  for (; at < count; ++at) values[at] = values[at] < 0 ? 0 : values[at];
}

template <class T>
constexpr StencilKernel kKernel{
    apply_stencil<T>, apply_across_channels<T>, apply_across_filters<T>, rectify<T>, kLanes<T>,
    kMostVectors};

StencilKernel choose_stencil(DType dtype) {
  return dtype == DType::float32 ? kKernel<float> : kKernel<double>;
}

}  // namespace
}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shoal::cpu {

HWY_EXPORT(choose_stencil);

StencilKernel stencil_kernel(InstructionSet set, DType dtype) {
  return HWY_DISPATCH_TABLE(choose_stencil)[dispatch_index(set)](dtype);
}

}  // namespace shoal::cpu
#endif
