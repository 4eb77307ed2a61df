#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/cpu/stencil.cpp"
#include "src/cpu/stencil.hpp"

#include <hwy/foreach_target.h>

#include <array>

#include "src/cpu/instruction_set.hpp"
#include "src/cpu/pack-inl.hpp"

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

  [[nodiscard]] HWY_INLINE bool is_done() const { return planes_left_ == 0; }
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
    } else {
      planes_left_ = 0;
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

/// Keeps Filters by Vectors sums in registers.
template <class T, int Filters, int Vectors>
void apply_filters(const Stencil& shared, Index first) {
  const Stencil s = shared;  // Stores could otherwise change it, as far as the compiler knows.
  const Tag<T> d;
  const T* const weights = static_cast<const T*>(s.weights) + first * s.terms;
  T* const out = static_cast<T*>(s.out) + first * s.filter_stride;
  for (Cursor<T> cursor(s); !cursor.is_done();) {
    std::array<const T*, Vectors> sources;
    std::array<Index, Vectors> targets;
    std::array<std::array<Vec<T>, Vectors>, Filters> sums;
    repeat(0, Fixed<Vectors>(), [&](int v) SHOAL_INLINE_LAMBDA {
      sources[v] = static_cast<const T*>(s.in) + cursor.in();
      targets[v] = cursor.out();
      cursor.advance();
      repeat(0, Fixed<Filters>(), [&](int f) SHOAL_INLINE_LAMBDA { sums[f][v] = hn::Zero(d); });
    });
    for (Index t = 0; t < s.terms; ++t) {
      const Index offset = s.offsets[t];
      repeat(0, Fixed<Vectors>(), [&](int v) SHOAL_INLINE_LAMBDA {
        const Vec<T> values = hn::LoadU(d, sources[v] + offset);
        repeat(0, Fixed<Filters>(), [&](int f) SHOAL_INLINE_LAMBDA {
          sums[f][v] = hn::MulAdd(values, hn::Set(d, weights[f * s.terms + t]), sums[f][v]);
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
  Index first = 0;
  if constexpr (kRegisters == 32) {
    for (; first + 6 <= s.filters && s.filters - first != 8; first += 6)
      apply_filters<T, 6, 4>(s, first);
  }
  for (; first + 4 <= s.filters; first += 4)
    apply_filters<T, 4, kRegisters == 32 ? 4 : 3>(s, first);
  for (; first + 2 <= s.filters; first += 2) apply_filters<T, 2, 4>(s, first);
  if (first < s.filters) apply_filters<T, 1, 8>(s, first);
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

StencilKernel choose_stencil(DType dtype) {
  if (dtype == DType::float32)
    return {apply_stencil<float>, apply_across_channels<float>, kLanes<float>};
  return {apply_stencil<double>, apply_across_channels<double>, kLanes<double>};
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
