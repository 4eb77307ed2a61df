// matvec runs at the speed of memory, so blocks are taken as they come, not grouped by size. A
// branch on each block's size would cost more than a small block does. So every tile is read whole,
// running over into what follows it, and the terms that do not belong are left out of the sums.

#include "solvers/blocks/products.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include "solvers/blocks/tables.hpp"
#include "src/cpu/instruction_set.hpp"
#include "src/cpu/masked_traps.hpp"
#include "src/cpu/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solvers/blocks/products.cpp"
#include <hwy/foreach_target.h>

#include "solvers/cpu/product_sum-inl.hpp"
#include "src/cpu/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {
namespace {

/// A tile has a row in each lane, and this many columns.
template <class T>
constexpr int kDepth = 8 / kParts<T>;

/// A tile is read as kLines lines of kLength elements.
template <class T, bool ByRows>
class BlockWalk {
  static constexpr int kLines = ByRows ? kLanes<T> : kDepth<T>;
  static constexpr int kLength = ByRows ? kDepth<T> : kLanes<T>;

 public:
  BlockWalk(const BlockProducts& job, const Product<T>& scalars)
      : finish_(scalars),
        a_(static_cast<const T*>(job.a.data())),
        x_(static_cast<const T*>(job.x.data())),
        y_(static_cast<T*>(job.y.data())),
        a_size_(job.a.count()),
        x_size_(job.x.count()) {}

  HWY_NOINLINE void run(const BlockPlan::Tables& tables, Index first, Index last) const {
    const BlockWalk self = *this;
    const Index* const starts = tables.vector_offsets.data();
    // No tile of an earlier block reaches the end of an array.
    const Index a_limit = a_size_ - (kLines * kLargestOwnBlock + kLength);
    const Index x_limit = x_size_ - kDepth<T>;
    Index matrix = tables.matrix_offsets[first];
    Index block = first;
    for (; block < last; ++block) {
      const Index n = starts[block + 1] - starts[block];
      if (matrix + n * n > a_limit || starts[block + 1] > x_limit) break;
      self.multiply<false>(matrix, starts[block], n);
      matrix += n * n;
    }
    for (; block < last; ++block)
      multiply_near_end(tables.matrix_offsets[block], starts[block],
                        starts[block + 1] - starts[block]);
  }

 private:
  HWY_NOINLINE void multiply_near_end(Index matrix, Index start, Index n) const {
    multiply<true>(matrix, start, n);
  }

  template <bool NearEnd>
  HWY_INLINE void multiply(Index matrix, Index start, Index n) const {
    if (n > kLargestOwnBlock) return;
    // A tile reaches across whole rows, and in a column-major block across all of it.
    auto ahead =
        reinterpret_cast<std::uintptr_t>(a_ + matrix) + (ByRows ? 3 : 16) * kStreamDistance;
    for (Index row = 0; row < n; row += kLanes<T>) {
      const Index rows = std::min<Index>(kLanes<T>, n - row);
      T* const y = y_ + start + row;
      prefetch_ahead<sizeof(Pack<T>)>(x_ + start + row);
      prefetch_ahead<sizeof(Pack<T>)>(y);
      ProductSum<T> sum;
      sum.clear();
      for (Index col = 0; col < n; col += kDepth<T>) {
        const Index cols = std::min<Index>(kDepth<T>, n - col);
        repeat(0, Fixed<ceil_div<int>(kDepth<T> * sizeof(Pack<T>), kCacheLine)>(),
               [&](int line) SHOAL_INLINE_LAMBDA { prefetch_line(ahead + line * kCacheLine); });
        ahead += rows * cols * sizeof(T);
        const Index corner = matrix + (ByRows ? row * n + col : col * n + row);
        if (NearEnd &&
            (corner + kLines * n + kLength > a_size_ || start + col + kDepth<T> > x_size_)) {
          std::array<T, std::size_t{kLines} * kLength> tile = {};
          std::array<T, kDepth<T>> x = {};
          for (Index line = 0; line < (ByRows ? rows : cols); ++line)
            std::copy_n(a_ + corner + line * n, ByRows ? cols : rows, &tile[line * kLength]);
          std::copy_n(x_ + start + col, cols, x.begin());
          add_tile(sum, tile.data(), kLength, x.data(), cols);
        } else {
          add_tile(sum, a_ + corner, n, x_ + start + col, cols);
        }
      }
      finish_(sum, [&]() SHOAL_INLINE_LAMBDA {
        return Pack<T>::load_elements(y, rows);
      }).store_elements(y, rows);
    }
  }

  /// Columns from `cols` on add 0 times -0, which changes no sum.
  static HWY_INLINE void add_tile(ProductSum<T>& sum, const T* a, Index stride, const T* x,
                                  Index cols) {
    const auto count = splat<T>(static_cast<Real<T>>(cols));
    const auto add = [&](Index k, Vec<T> values, int part) SHOAL_INLINE_LAMBDA {
      if (k == 0) return sum.add_part(Pack<T>::all(x[k]), values, part);
      const Mask<T> belongs = hn::Gt(count, splat<T>(static_cast<Real<T>>(k)));
      sum.add_part(zero_unless(belongs, Pack<T>::all(x[k])),
                   hn::IfThenElse(belongs, values, splat<T>(-0.0)), part);
    };
    if constexpr (ByRows) {
      read_across<Real<T>>(
          lines_from(reals(a), stride * kParts<T>, kLines), Fixed<kLength * kParts<T>>(),
          [&](Index i, Vec<T> values)
              SHOAL_INLINE_LAMBDA { add(i / kParts<T>, values, static_cast<int>(i % kParts<T>)); });
    } else {
      repeat(0, Fixed<kLines>(), [&](int k) SHOAL_INLINE_LAMBDA {
        const Pack<T> values = Pack<T>::load_elements(a + k * stride);
        repeat(0, Fixed<kParts<T>>(),
               [&](int part) SHOAL_INLINE_LAMBDA { add(k, values.part[part], part); });
      });
    }
  }

  ProductFinisher<T> finish_;
  const T* a_;
  const T* x_;
  T* y_;
  Index a_size_;
  Index x_size_;
};

void multiply_in_order(const BlockProducts& job) {
  with_floating_type(job.a.dtype(), [&]<class T>(T) HWY_ATTR {
    const Product<T> scalars = Product<T>({}, {}, {}, job.options).transposed();
    const bool by_rows =
        (job.tables.order == MatrixOrder::row_major) != transposes(job.options.transform_a);
    by_rows ? BlockWalk<T, true>(job, scalars).run(job.tables, job.first, job.last)
            : BlockWalk<T, false>(job, scalars).run(job.tables, job.first, job.last);
  });
}

}  // namespace
}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shoal::cpu {

HWY_EXPORT(multiply_in_order);

void multiply_blocks(InstructionSet set, const BlockProducts& products) {
  const MaskedTraps masked;
  // Blocks of up to 8 rows would leave half of 16 lanes idle. AVX2 gives the same bits.
  const bool are_narrow =
      real_of(products.a.dtype()) == DType::float32 && products.a.count() <= 8 * products.x.count();
  if (are_narrow && set == InstructionSet::avx512 && (HWY_TARGETS & HWY_AVX2) != 0)
    set = InstructionSet::avx2;
  HWY_DISPATCH_TABLE(multiply_in_order)[dispatch_index(set)](products);
}

}  // namespace shoal::cpu
#endif
