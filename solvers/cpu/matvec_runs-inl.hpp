// Multiplies a vector by an interleaved matrix, one product per lane. Each element of the matrix is
// used once, so it goes straight from memory into the sums.

#if defined(SHOAL_SOLVERS_CPU_MATVEC_RUNS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_MATVEC_RUNS_INL
#undef SHOAL_SOLVERS_CPU_MATVEC_RUNS_INL
#else
#define SHOAL_SOLVERS_CPU_MATVEC_RUNS_INL
#endif

#include <algorithm>
#include <array>

#include "solvers/cpu/product_sum-inl.hpp"
#include "src/cpu/lanes-inl.hpp"
#include "src/cpu/runs.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// a and c have one row, and b has a batch stride of 1.
template <class T>
class RunProducts {
  static constexpr int kGroups = std::min<Index>(kRunBytes / sizeof(Pack<T>), 16);

 public:
  RunProducts(const Product<T>& p, Index count, Arena& arena)
      : p_(p),
        count_(count),
        block_{arena.take<Real<T>>(std::min<Index>(kGroups, ceil_div<Index>(count, kLanes<T>)) *
                                   step()),
               step()},
        a_(p.a, arena),
        c_(p.c, arena) {}

  void run() {
    a_.bind(p_.a, 0, true);
    c_.bind(p_.c, 0, true);
    const LaneBlock<T> c_block = block_.shifted(p_.a.cols);
    constexpr Index kCapacity = Index{kGroups} * kLanes<T>;
    for (Index first = 0; first < count_; first += kCapacity) {
      const Index count = std::min(kCapacity, count_ - first);
      const Stack<const T> matrices = p_.b.from(first).transposed();
      a_.load(p_.a.from(first), count, block_);
      if (p_.beta != T{0}) c_.load(p_.c.from(first), count, c_block);
      if (count == kCapacity) {
        multiply(matrices, kCapacity, Fixed<kGroups>());
      } else {
        multiply(matrices, count, ceil_div<int>(count, kLanes<T>));
      }
      c_.store(p_.c.from(first), count, c_block);
    }
  }

 private:
  /// Odd, which spreads the groups over the cache's sets.
  [[nodiscard]] Index step() const { return ((p_.a.cols + p_.c.cols) | 1) * Pack<T>::kSize; }

  /// Unless `groups` is Fixed, the last may be part full.
  template <class Groups>
  HWY_NOINLINE void multiply(const Stack<const T> matrices, Index count, Groups groups) const {
    const ProductFinisher<T> finish(p_);
    const LaneBlock<T> block = block_;
    RunPrefetch ahead(matrices, count);
    for (Index i = 0; i < matrices.rows; ++i) {
      std::array<ProductSum<T>, kGroups> sums;
      repeat(0, groups, [&](int g) SHOAL_INLINE_LAMBDA { sums[g].clear(); });
      for (Index k = 0; k < matrices.cols; ++k) {
        ahead.tick();
        repeat(0, groups, [&](int g) SHOAL_INLINE_LAMBDA {
          const T* const run = &matrices(i, k) + g * kLanes<T>;
          const Index left = count - Index{g} * kLanes<T>;
          sums[g].add(Pack<T>::load(block.shifted(k).group(g)),
                      std::is_integral_v<Groups> && left < kLanes<T>
                          ? Pack<T>::load_elements(run, left)
                          : Pack<T>::load_elements(run));
        });
      }
      repeat(0, groups, [&](int g) SHOAL_INLINE_LAMBDA {
        Real<T>* const place = block.shifted(matrices.cols + i).group(g);
        finish(sums[g], [&]() SHOAL_INLINE_LAMBDA { return Pack<T>::load(place); }).store(place);
      });
    }
  }

  Product<T> p_;
  Index count_;
  /// Each group holds a and then c.
  LaneBlock<T> block_;
  LaneOperand<T> a_;
  LaneOperand<T> c_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
