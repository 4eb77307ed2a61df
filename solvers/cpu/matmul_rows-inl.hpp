// Multiplies one matrix at a time, holding a few rows by a few vectors of c in registers.
// It sums as ProductSum does.

#if defined(SHOAL_SOLVERS_CPU_MATMUL_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_MATMUL_ROWS_INL
#undef SHOAL_SOLVERS_CPU_MATMUL_ROWS_INL
#else
#define SHOAL_SOLVERS_CPU_MATMUL_ROWS_INL
#endif

#include <algorithm>
#include <array>

#include "solvers/product.hpp"
#include "src/cpu/pack-inl.hpp"
#include "src/cpu/prefetch.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// The rows of b and c must be contiguous. Complex values stay as (re, im) pairs of lanes.
template <class T>
class RowProduct {
  using R = Real<T>;
  static constexpr int kWidth = kLanes<T>;
  static constexpr int kMaxVectors = kRegisters / 8;
  static constexpr int kMaxRows = 6 / kParts<T>;

 public:
  /// How often multiply() ticks per matrix.  Its streams are a, b and c.
  static Index ticks(const Product<T>& p) {
    return ceil_div<Index>(p.c.rows, kMaxRows) * ceil_div<Index>(vectors(p), kMaxVectors) *
           p.a.cols;
  }

  static void multiply(const Product<T>& p, Index count, Prefetch& prefetch) {
    // Tiles of nearly equal size, since a small one cannot keep the multipliers busy.
    const auto next_size = [](Index left, Index most) {
      return static_cast<int>(left <= most ? left : left < 2 * most ? (left + 1) / 2 : most);
    };
    const Index all_vectors = vectors(p);
    for (Index vector = 0; vector < all_vectors;) {
      const int width = next_size(all_vectors - vector, kMaxVectors);
      for (Index row = 0; row < p.c.rows;) {
        const int height = next_size(p.c.rows - row, kMaxRows);
        with_fixed<kMaxVectors>(width, [&]<int Vectors>(Fixed<Vectors>) SHOAL_INLINE_LAMBDA {
          with_fixed<kMaxRows>(height, [&]<int Rows>(Fixed<Rows>) SHOAL_INLINE_LAMBDA {
            multiply_tiles<Rows, Vectors>(p, row, vector * kWidth, count, prefetch);
          });
        });
        row += height;
      }
      vector += width;
    }
  }

 private:
  static Index vectors(const Product<T>& p) {
    return ceil_div<Index>(p.c.cols * kParts<T>, kWidth);
  }

  static HWY_INLINE Vec<T> pairs(R even, R odd) {
    return hn::OddEven(splat<T>(odd), splat<T>(even));
  }
  static HWY_INLINE Vec<T> swap_pairs(Vec<T> values) {
    if constexpr (sizeof(R) == sizeof(float)) {
      return hn::Shuffle2301(values);
    } else {
      return hn::Shuffle01(values);
    }
  }

  /// Adds what `factor`'s imaginary part contributes to factor * values.
  static HWY_INLINE Vec<T> add_imaginary(Vec<T> values, T factor, Vec<T> sum) {
    if constexpr (kIsComplex<T>) {
      return hn::MulAdd(swap_pairs(values), pairs(-factor.imag(), factor.imag()), sum);
    } else {
      return sum;
    }
  }

  /// The same tile of `count` matrices, starting `column` reals into row `row`.
  template <int Rows, int Vectors>
  static HWY_NOINLINE void multiply_tiles(const Product<T>& HWY_RESTRICT p, Index row, Index column,
                                          Index count, Prefetch& prefetch) {
    std::array streams{prefetch.cursor(0), prefetch.cursor(1), prefetch.cursor(2)};
    const Tag<T> d;
    const auto tail = Partial<R>::first(
        std::min<Index>(p.c.cols * kParts<T> - column - (Vectors - 1) * kWidth, kWidth));
    const auto load = [&](const R* line, int v) SHOAL_INLINE_LAMBDA {
      line += Index{v} * kWidth;
      return v == Vectors - 1 ? tail.load(line) : hn::LoadU(d, line);
    };
    const auto each = [](const auto& body) SHOAL_INLINE_LAMBDA {
      repeat(0, Fixed<Rows>(), [&](int i) SHOAL_INLINE_LAMBDA {
        repeat(0, Fixed<Vectors>(), [&](int v) SHOAL_INLINE_LAMBDA { body(i, v); });
      });
    };
    const R a_sign = p.conjugate_a ? -1 : 1;
    const R b_sign = p.conjugate_b ? -1 : 1;
    const bool scales = p.alpha != T{1};
    const bool accumulates = p.beta != T{0};

    for (Index matrix = 0; matrix < count; ++matrix) {
      // Part 0 sums with the real parts of a, and part 1 with its imaginary parts.
      std::array<std::array<Pack<T>, Vectors>, Rows> sums;
      each([&](int i, int v) SHOAL_INLINE_LAMBDA { sums[i][v] = Pack<T>::all(0); });
      const T* a = &p.a.from(matrix)(row, 0);
      const R* b = reals(p.b.from(matrix).data) + column;
      for (Index k = p.a.cols; k > 0; --k, a += p.a.col_stride, b += p.b.row_stride * kParts<T>) {
        repeat(0, Fixed<Prefetch::kStreams>(), [&](int s) SHOAL_INLINE_LAMBDA {
          // A single row uses each line of b once, and so needs them as fast as it loads.
          const int lines =
              Rows == 1 && s == 1 ? ceil_div<int>(Vectors * sizeof(Vec<T>), kCacheLine) : 1;
          for (Index line = 0; line < lines; ++line)
            prefetch_line(streams[s].next + line * kCacheLine);
          streams[s].next += streams[s].step;
        });
        std::array<Vec<T>, Vectors> right;
        repeat(0, Fixed<Vectors>(),
               [&](int v) SHOAL_INLINE_LAMBDA { right[v] = held(load(b, v)); });
        repeat(0, Fixed<Rows * kParts<T>>(), [&](int r) SHOAL_INLINE_LAMBDA {
          const int i = r / kParts<T>;
          const int part = r % kParts<T>;
          auto left = splat<T>(reals(a + i * p.a.row_stride)[part]);
          if constexpr (Vectors > 1) left = held(left);
          repeat(0, Fixed<Vectors>(), [&](int v) SHOAL_INLINE_LAMBDA {
            sums[i][v].part[part] = hn::MulAdd(left, right[v], sums[i][v].part[part]);
          });
        });
      }

      R* const c = reals(&p.c.from(matrix)(row, 0)) + column;
      const Index c_stride = p.c.row_stride * kParts<T>;
      std::array<std::array<Vec<T>, Vectors>, Rows> values;
      each([&](int i, int v) SHOAL_INLINE_LAMBDA {
        values[i][v] = sums[i][v].part[0];
        if constexpr (kIsComplex<T>) {
          values[i][v] = hn::MulAdd(swap_pairs(sums[i][v].part[1]), pairs(-a_sign * b_sign, a_sign),
                                    hn::Mul(values[i][v], pairs(1, b_sign)));
        }
      });
      if (scales) {
        each([&](int i, int v) SHOAL_INLINE_LAMBDA {
          const auto real = hn::Mul(values[i][v], splat<T>(std::real(p.alpha)));
          values[i][v] = add_imaginary(values[i][v], p.alpha, real);
        });
      }
      if (accumulates) {
        each([&](int i, int v) SHOAL_INLINE_LAMBDA {
          const auto old = load(c + i * c_stride, v);
          const auto real = hn::MulAdd(old, splat<T>(std::real(p.beta)), values[i][v]);
          values[i][v] = add_imaginary(old, p.beta, real);
        });
      }
      each([&](int i, int v) SHOAL_INLINE_LAMBDA {
        R* const target = c + i * c_stride + Index{v} * kWidth;
        if (v == Vectors - 1) {
          tail.store(values[i][v], target);
        } else {
          hn::StoreU(values[i][v], d, target);
        }
      });
    }
    repeat(0, Fixed<Prefetch::kStreams>(),
           [&](int s) SHOAL_INLINE_LAMBDA { prefetch.continue_from(s, streams[s]); });
  }
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
