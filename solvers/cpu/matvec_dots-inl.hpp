// Multiplies a vector by a matrix whose lines run along the sum, as in a row-major matvec. The
// lines are transposed in registers, one per lane, so that the sums keep the order of the other
// kernels.

#if defined(SHOAL_SOLVERS_CPU_MATVEC_DOTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_MATVEC_DOTS_INL
#undef SHOAL_SOLVERS_CPU_MATVEC_DOTS_INL
#else
#define SHOAL_SOLVERS_CPU_MATVEC_DOTS_INL
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "solvers/cpu/matmul_shuffles-inl.hpp"
#include "src/cpu/prefetch.hpp"
#include "src/cpu/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// a and c have one row. The columns of b, and the row of c, must be contiguous.
template <class T>
class DotProducts {
  using R = Real<T>;
  /// A complex64 moves as one double.
  using Word = std::conditional_t<sizeof(T) == sizeof(float), float, double>;
  static constexpr int kWords = sizeof(T) > sizeof(double) ? 2 : 1;

 public:
  /// The elements in a vector.
  static constexpr int kLines = kLanes<T> / kParts<T>;

  static HWY_NOINLINE void multiply(const Product<T>& product, Index count) {
    const Product<T> p = product;
    const ProductFinisher<T> finish(p);
    // Past the two blocks of lines that are being read.
    const Index distance =
        std::max<Index>(kStreamDistance, kStreamDistance / 2 + 2 * p.b.col_stride * sizeof(Vec<T>));
    for (Index matrix = 0; matrix < count; ++matrix) {
      const T* const a = p.a.from(matrix).data;
      const auto find = [&]<int Blocks>(Index first, Index used,
                                        Fixed<Blocks> blocks) SHOAL_INLINE_LAMBDA {
        const auto sums = sum_lines<Blocks>(
            &p.b.from(matrix)(0, first), p.b.col_stride, used, p.b.rows, distance,
            [&](Index i) SHOAL_INLINE_LAMBDA { return Pack<T>::all(a[i * p.a.col_stride]); });
        repeat(0, blocks, [&](Index block) SHOAL_INLINE_LAMBDA {
          finish.store_pairs(sums[block], Partial<R>::first(used * kParts<T>),
                             reals(&p.c.from(matrix)(0, first + block * kLines)));
        });
      };
      Index first = 0;
      // Each term waits for the one before, so two sums take no longer than one.
      for (; first + 2 * kLines <= p.c.cols; first += 2 * kLines) find(first, kLines, Fixed<2>());
      for (; first < p.c.cols; first += kLines)
        find(first, std::min<Index>(kLines, p.c.cols - first), Fixed<1>());
    }
  }

  /// For operands with no gaps, and at most kLines by kLines. As many matrices as fit share a
  /// vector.
  template <int Depth>
  static HWY_NOINLINE void multiply_short(const Product<T>& product, Index count) {
    const Product<T> p = product;
    const ProductFinisher<T> finish(p);
    const Index together = std::min(kLines / std::max<Index>(Depth, p.c.cols), count);
    const Index used = together * p.c.cols;
    const TermPicker<T, Depth> pick(together, p.c.cols * kParts<T>);
    const auto outputs = Partial<R>::first(used * kParts<T>);
    Index done = 0;
    for (; done + together <= count; done += together) {
      const R* const a = reals(p.a.data + done * Depth);
      R* const c = reals(p.c.data + done * p.c.cols);
      prefetch_ahead<1, Cache::l1>(a);
      prefetch_ahead<1, Cache::l1>(c);
      const Pack<T> factors = pick.load(a, together);
      const auto sums =
          sum_lines<1>(p.b.from(done).data, Depth, used, Fixed<Depth>(), kStreamDistance,
                       [&](Index i) SHOAL_INLINE_LAMBDA { return pick(factors, i); });
      finish.store_pairs(sums[0], outputs, c);
    }
    if (done < count) multiply_short<Depth>(p.from(done), count - done);
  }

 private:
  /// Sums left(i) times element i of each of `used` lines, in blocks that are kLines apart.
  template <int Blocks, class Length, class Left>
  static HWY_INLINE auto sum_lines(const T* first, Index stride, Index used, Length length,
                                   Index distance, const Left& left) {
    constexpr Fixed<Blocks> kEach;
    const auto* const start = reinterpret_cast<const Word*>(first);
    const Index step = kLines * stride * kWords;
    // Reading several lines at once defeats the hardware's prefetch.
    auto ahead = reinterpret_cast<std::uintptr_t>(first) + distance;
    std::array<Pack<T>, Blocks> sums;
    repeat(0, kEach, [&](int block) SHOAL_INLINE_LAMBDA { sums[block] = Pack<T>::all(0); });
    const auto add = [&](int block, Index i, Vec<Word> values) SHOAL_INLINE_LAMBDA {
      prefetch_line<Cache::l1>(ahead);
      ahead += used * sizeof(T);
      add_in_pairs(sums[block], left(i), hn::BitCast(Tag<T>(), values));
    };
    if constexpr (kWords == 1) {
      const auto lines = lines_from(start, stride, used);
      Index next = 0;
      strip::cover<Word>(length, [&]<int Width>(Index at, Fixed<Width> width) SHOAL_INLINE_LAMBDA {
        repeat(0, kEach, [&](int block) SHOAL_INLINE_LAMBDA {
          std::array<Vec<Word>, Width> v;
          repeat(0, width, [&](int i) SHOAL_INLINE_LAMBDA {
            v[i] = strip::load<Width, Tag<Word>, const Word>({}, lines, i, at + block * step);
          });
          strip::transpose_squares<Word, Width>(v);
          // The last strip overlaps the one before.
          repeat(static_cast<int>(next - at), width,
                 [&](int i) SHOAL_INLINE_LAMBDA { add(block, at + i, v[i]); });
        });
        next = at + Width;
      });
    } else {  // A complex128 fills a strip, which needs no transposing.
      Lines<const Word> lines;
      repeat(0, Fixed<kLanes<T>>(), [&](int lane) SHOAL_INLINE_LAMBDA {
        lines[lane] = start + std::min<Index>(lane / kWords, used - 1) * stride * kWords;
      });
      for (Index i = 0; i < length; ++i) {
        repeat(0, kEach, [&](int block) SHOAL_INLINE_LAMBDA {
          add(block, i,
              strip::load<kWords, Tag<T>, const Word>({}, lines, 0, i * kWords + block * step));
        });
      }
    }
    // A copy, since GCC would keep a returned variable in memory all along.
    std::array<Pack<T>, Blocks> result;
    repeat(0, kEach, [&](int block) SHOAL_INLINE_LAMBDA {
      result[block] =
          Pack<T>::of([&](int part) SHOAL_INLINE_LAMBDA { return sums[block].part[part]; });
    });
    return result;
  }
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
