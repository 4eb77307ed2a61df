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

/// The most elements that are read of one of its lines.
template <class T>
constexpr int kReach = std::max(kDepth<T>, kLanes<T>);

template <class T>
struct Tile {
  const T* a;
  /// From row to row, or from column to column.
  Index stride;
  Index rows;
  Index cols;
  const T* x;
};

/// For the tiles at the arrays' ends, past which nothing may be read.
template <class T>
class PaddedTile {
 public:
  HWY_NOINLINE void fill(const T* a, Index stride, Index lines, Index length, const T* x,
                         Index cols) {
    for (Index line = 0; line < lines; ++line)
      std::copy_n(a + line * stride, length, &a_[line * kReach<T>]);
    std::copy_n(x, cols, x_.begin());
  }
  [[nodiscard]] HWY_INLINE Tile<T> tile(Index rows, Index cols) const {
    return {a_.data(), kReach<T>, rows, cols, x_.data()};
  }

 private:
  std::array<T, std::size_t{kReach<T>} * kReach<T>> a_ = {};
  std::array<T, kDepth<T>> x_ = {};
};

template <bool ByRows, class T>
HWY_INLINE void add_tile(ProductSum<T>& sum, const Tile<T>& tile) {
  const auto cols = splat<T>(static_cast<Real<T>>(tile.cols));
  const auto add = [&](Index k, Vec<T> values, int part) SHOAL_INLINE_LAMBDA {
    ProductSum<T> next = sum;
    next.add_part(Pack<T>::all(tile.x[k]), values, part);
    const Mask<T> belongs = hn::Gt(cols, splat<T>(static_cast<Real<T>>(k)));
    repeat(0, Fixed<kParts<T>>(), [&](int q) SHOAL_INLINE_LAMBDA {
      auto& kept = sum.sums[q].part[part];
      kept =
          k == 0 ? next.sums[q].part[part] : hn::IfThenElse(belongs, next.sums[q].part[part], kept);
    });
  };
  if constexpr (ByRows) {
    read_across<Real<T>>(lines_from(reals(tile.a), tile.stride * kParts<T>, tile.rows),
                         Fixed<kDepth<T> * kParts<T>>(),
                         [&](Index i, Vec<T> values) SHOAL_INLINE_LAMBDA {
                           add(i / kParts<T>, values, static_cast<int>(i % kParts<T>));
                         });
  } else {
    const T* column = tile.a;
    repeat(0, Fixed<kDepth<T>>(), [&](int k) SHOAL_INLINE_LAMBDA {
      const Pack<T> values = Pack<T>::load_elements(column);
      column += k + 1 < tile.cols ? tile.stride : 0;
      repeat(0, Fixed<kParts<T>>(),
             [&](int part) SHOAL_INLINE_LAMBDA { add(k, values.part[part], part); });
    });
  }
}

template <bool ByRows, class T>
HWY_NOINLINE void walk(const BlockProducts& job, const ProductFinisher<T> finish) {
  const Index* const starts = job.tables.vector_offsets.data();
  const auto* const all_a = static_cast<const T*>(job.a.data());
  const auto* const all_x = static_cast<const T*>(job.x.data());
  auto* const all_y = static_cast<T*>(job.y.data());
  const Index last_safe_a = job.a.count() - kReach<T>;
  const Index last_safe_x = job.x.count() - kDepth<T>;
  // The first tiles of a column-major block reach across all of it.
  constexpr Index kDistance = (ByRows ? 2 : 16) * kStreamDistance;
  PaddedTile<T> padded;
  Index matrix = job.tables.matrix_offsets[job.first];
  for (Index block = job.first, last = job.last; block < last; ++block) {
    const Index start = starts[block];
    const Index n = starts[block + 1] - start;
    auto ahead = reinterpret_cast<std::uintptr_t>(all_a + matrix) + kDistance;
    for (Index row = 0; n <= kLargestOwnBlock && row < n; row += kLanes<T>) {
      const Index rows = std::min<Index>(kLanes<T>, n - row);
      T* const y = all_y + start + row;
      prefetch_ahead<sizeof(Pack<T>)>(all_x + start + row);
      prefetch_ahead<sizeof(Pack<T>)>(y);
      ProductSum<T> sum;
      sum.clear();
      for (Index col = 0; col < n; col += kDepth<T>) {
        const Index cols = std::min<Index>(kDepth<T>, n - col);
        repeat(0, Fixed<ceil_div<int>(kDepth<T> * sizeof(Pack<T>), kCacheLine)>(),
               [&](int line) SHOAL_INLINE_LAMBDA { prefetch_line(ahead + line * kCacheLine); });
        ahead += rows * cols * sizeof(T);
        const Index corner = matrix + (ByRows ? row * n + col : col * n + row);
        const Index lines = ByRows ? rows : cols;
        Tile<T> tile{all_a + corner, n, rows, cols, all_x + start + col};
        if (HWY_UNLIKELY(corner + (lines - 1) * n > last_safe_a || start + col > last_safe_x)) {
          padded.fill(tile.a, n, lines, ByRows ? cols : rows, tile.x, cols);
          tile = padded.tile(rows, cols);
        }
        add_tile<ByRows>(sum, tile);
      }
      finish(sum, [&]() SHOAL_INLINE_LAMBDA {
        return Pack<T>::load_elements(y, rows);
      }).store_elements(y, rows);
    }
    matrix += n * n;
  }
}

void multiply_in_order(const BlockProducts& job) {
  with_floating_type(job.a.dtype(), [&]<class T>(T) HWY_ATTR {
    const ProductFinisher<T> finish(Product<T>({}, {}, {}, job.options).transposed());
    const bool by_rows =
        (job.tables.order == MatrixOrder::row_major) != transposes(job.options.transform_a);
    by_rows ? walk<true>(job, finish) : walk<false>(job, finish);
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
  HWY_DISPATCH_TABLE(multiply_in_order)[dispatch_index(set)](products);
}

}  // namespace shoal::cpu
#endif
