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
      // Nothing is less than NaN.
      const Vec<T> floor = hn::Set(d, s.relu ? 0 : std::numeric_limits<T>::quiet_NaN());
      repeat(0, Fixed<Vectors>(), [&](int v) SHOAL_INLINE_LAMBDA {
        const Vec<T> sum = sums[f][v] + bias;
        hn::StoreU(hn::IfThenZeroElse(sum < floor, sum), d, out + f * s.filter_stride + targets[v]);
      });
    });
  }
}

template <class T>
void apply_stencil(const Stencil& s) {
  Index first = 0;
  for (; first + 4 <= s.filters; first += 4) apply_filters<T, 4, kRegisters / 8>(s, first);
  for (; first + 2 <= s.filters; first += 2) apply_filters<T, 2, 4>(s, first);
  if (first < s.filters) apply_filters<T, 1, 8>(s, first);
}

StencilKernel choose_stencil(DType dtype) {
  if (dtype == DType::float32) return {apply_stencil<float>, kLanes<float>};
  return {apply_stencil<double>, kLanes<double>};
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
