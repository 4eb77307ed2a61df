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
#include <cstdint>

#include "solvers/cpu/product_sum-inl.hpp"
#include "src/cpu/prefetch.hpp"
#include "src/cpu/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// a and c have one row. The columns of b, and the row of c, must be contiguous.
template <class T>
HWY_NOINLINE void multiply_dots(const Product<T>& product, Index count) {
  const Product<T> p = product;
  const ProductFinisher<T> finish(p);
  const Index line_stride = p.b.col_stride * kParts<T>;
  const Index length = p.b.rows * kParts<T>;
  const Index distance = std::max<Index>(kStreamDistance, 2 * line_stride * sizeof(Vec<T>));
  for (Index matrix = 0; matrix < count; ++matrix) {
    const T* const a = p.a.from(matrix).data;
    for (Index first = 0; first < p.c.cols; first += kLanes<T>) {
      const Index lanes = std::min<Index>(kLanes<T>, p.c.cols - first);
      const auto lines = lines_from(reals(&p.b.from(matrix)(0, first)), line_stride, lanes);
      // Reading several lines at once defeats the hardware's prefetch.
      auto ahead = reinterpret_cast<std::uintptr_t>(lines[0]) + distance;
      const Index advance = lanes * sizeof(Real<T>);
      ProductSum<T> sum;
      sum.clear();
      Index next = 0;
      read_across<Real<T>>(lines, length, [&](Index i, Vec<T> values) SHOAL_INLINE_LAMBDA {
        if (i < next) return;  // The last strip overlaps the one before.
        next = i + 1;
        prefetch_line(ahead);
        ahead += advance;
        const Pack<T> left = Pack<T>::all(a[(i >> (kParts<T> - 1)) * p.a.col_stride]);
        if (kIsComplex<T> && (i & 1) != 0) {
          sum.add_part(left, values, kParts<T> - 1);
        } else {
          sum.add_part(left, values, 0);
        }
      });
      T* const c = &p.c.from(matrix)(0, first);
      finish(sum, [&]() SHOAL_INLINE_LAMBDA {
        return Pack<T>::load_elements(c, lanes);
      }).store_elements(c, lanes);
    }
  }
}

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
