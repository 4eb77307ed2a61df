// Multiplies with one matrix per lane, for tiny or interleaved operands.

#if defined(SHOAL_SOLVERS_CPU_MATMUL_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_MATMUL_LANES_INL
#undef SHOAL_SOLVERS_CPU_MATMUL_LANES_INL
#else
#define SHOAL_SOLVERS_CPU_MATMUL_LANES_INL
#endif

#include <array>

#include "solvers/product.hpp"
#include "src/cpu/lanes-inl.hpp"
#include "src/cpu/prefetch.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// Each group holds a, b and c one after another, packed row-major. Ticks once per row of a group.
template <class T>
HWY_NOINLINE void multiply_lanes(const Product<T>& product, const LaneBlock<T> block, Index groups,
                                 Prefetch prefetch) {
  const Product<T> p = product;
  const int m = static_cast<int>(p.c.rows);
  const int n = static_cast<int>(p.c.cols);
  const int depth = static_cast<int>(p.a.cols);
  const Real<T> a_sign = p.conjugate_a ? -1 : 1;
  const Real<T> b_sign = p.conjugate_b ? -1 : 1;
  const bool scales = p.alpha != T{1};
  const bool accumulates = p.beta != T{0};

  for (Index group = 0; group < groups; ++group) {
    const LaneMatrix<T> a{block.group(group), depth};
    const LaneMatrix<T> b{a.at(m, 0), n};
    const LaneMatrix<T> c{b.at(depth, 0), n};
    for (int i = 0; i < m; ++i) {
      prefetch.tick();
      constexpr int kChunk = kRegisters / (kIsComplex<T> ? 8 : 4);
      in_chunks<kChunk>(0, n, [&]<int Width>(int j, Fixed<Width> width) SHOAL_INLINE_LAMBDA {
        // Sums with the real parts of a, then with its imaginary parts.
        std::array<std::array<Pack<T>, kParts<T>>, Width> sums;
        repeat(0, width, [&](int w) SHOAL_INLINE_LAMBDA { sums[w].fill(Pack<T>::all(0)); });
        for (int k = 0; k < depth; ++k) {
          const Pack<T> left = a.get(i, k);
          repeat(0, width, [&](int w) SHOAL_INLINE_LAMBDA {
            const Pack<T> right = b.get(k, j + w);
            repeat(0, Fixed<kParts<T>>(), [&](int q) SHOAL_INLINE_LAMBDA {
              sums[w][q] = Pack<T>::of([&](int part) SHOAL_INLINE_LAMBDA {
                return hn::MulAdd(left.part[q], right.part[part], sums[w][q].part[part]);
              });
            });
          });
        }
        repeat(0, width, [&](int w) SHOAL_INLINE_LAMBDA {
          Pack<T> value = sums[w][0];
          if constexpr (kIsComplex<T>) {
            const auto& imaginary = sums[w][1].part;
            value.part = {hn::MulAdd(imaginary[1], splat<T>(-a_sign * b_sign), value.part[0]),
                          hn::MulAdd(imaginary[0], splat<T>(a_sign),
                                     hn::Mul(value.part[1], splat<T>(b_sign)))};
          }
          if (scales) value = mul(value, Pack<T>::all(p.alpha));
          if (accumulates) value = mul_add(c.get(i, j + w), Pack<T>::all(p.beta), value);
          c.set(i, j + w, value);
        });
      });
    }
  }
}

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
