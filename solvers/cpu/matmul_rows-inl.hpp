// Multiplies one matrix at a time, holding a few rows by a few vectors of c in registers.

#if defined(SHOAL_SOLVERS_CPU_MATMUL_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_MATMUL_ROWS_INL
#undef SHOAL_SOLVERS_CPU_MATMUL_ROWS_INL
#else
#define SHOAL_SOLVERS_CPU_MATMUL_ROWS_INL
#endif

#include <algorithm>
#include <array>

#include "solvers/cpu/product_sum-inl.hpp"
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
    const ProductFinisher<T> finish(p);
    constexpr Fixed<Rows * Vectors> kEach;

    for (Index matrix = 0; matrix < count; ++matrix) {
      std::array<Pack<T>, Rows * Vectors> sums;
      repeat(0, kEach, [&](int at) SHOAL_INLINE_LAMBDA { sums[at] = Pack<T>::all(0); });
      const T* a = &p.a.from(matrix)(row, 0);
      const R* b = reals(p.b.from(matrix).data) + column;
      for (Index k = p.a.cols; k > 0; --k, a += p.a.col_stride, b += p.b.row_stride * kParts<T>) {
        repeat(0, Fixed<Prefetch::kStreams>(), [&](int s) SHOAL_INLINE_LAMBDA {
          // A single row uses each line of b once, and so needs them as fast as it loads.
          const int lines =
              Rows == 1 && s == 1 ? ceil_div<int>(Vectors * sizeof(Vec<T>), kCacheLine) : 1;
          for (Index line = 0; line < lines; ++line)
            prefetch_line<Cache::l1>(streams[s].next + line * kCacheLine);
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
            Vec<T>& sum = sums[i * Vectors + v].part[part];
            sum = hn::MulAdd(left, right[v], sum);
          });
        });
      }

      R* const c = reals(&p.c.from(matrix)(row, 0)) + column;
      const Index c_stride = p.c.row_stride * kParts<T>;
      const auto values = finish.in_pairs(sums, [&](int at) SHOAL_INLINE_LAMBDA {
        return load(c + at / Vectors * c_stride, at % Vectors);
      });
      repeat(0, kEach, [&](int at) SHOAL_INLINE_LAMBDA {
        R* const target = c + at / Vectors * c_stride + Index{at % Vectors} * kWidth;
        if (at % Vectors == Vectors - 1) {
          tail.store(values[at], target);
        } else {
          hn::StoreU(values[at], d, target);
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
