// Multiplies with one matrix per lane, for tiny or interleaved operands.

#if defined(SHOAL_SOLVERS_CPU_MATMUL_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_MATMUL_LANES_INL
#undef SHOAL_SOLVERS_CPU_MATMUL_LANES_INL
#else
#define SHOAL_SOLVERS_CPU_MATMUL_LANES_INL
#endif

#include <array>

#include "solvers/cpu/product_sum-inl.hpp"
#include "src/cpu/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// Each group holds a, b and c one after another, packed row-major.
template <class T>
HWY_NOINLINE void multiply_lanes(const Product<T>& p, const LaneBlock<T> block, Index groups) {
  const int m = static_cast<int>(p.c.rows);
  const int n = static_cast<int>(p.c.cols);
  const int depth = static_cast<int>(p.a.cols);
  const ProductFinisher<T> finish(p);
  constexpr int kChunk = kRegisters / (kIsComplex<T> ? 8 : 4);
  in_chunks<kChunk>(0, n, [&]<int Width>(int j, Fixed<Width> width) SHOAL_INLINE_LAMBDA {
    for (Index group = 0; group < groups; ++group) {
      const LaneMatrix<T> a{block.group(group), depth};
      const LaneMatrix<T> b{a.at(m, 0), n};
      const LaneMatrix<T> c{b.at(depth, 0), n};
      for (int i = 0; i < m; ++i) {
        std::array<ProductSum<T>, Width> sums;
        repeat(0, width, [&](int w) SHOAL_INLINE_LAMBDA { sums[w].clear(); });
        for (int k = 0; k < depth; ++k) {
          const Pack<T> left = Pack<T>::load_once(a.at(i, k));
          repeat(0, width, [&](int w) SHOAL_INLINE_LAMBDA { sums[w].add(left, b.get(k, j + w)); });
        }
        repeat(0, width, [&](int w) SHOAL_INLINE_LAMBDA {
          c.set(i, j + w, finish(sums[w], [&]() SHOAL_INLINE_LAMBDA { return c.get(i, j + w); }));
        });
      }
    }
  });
}

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
