#include "solvers/cpu/singularity.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <type_traits>

namespace shoal::cpu {
namespace {

/// T with parts of type R.
template <class T, class R>
using WithParts = std::conditional_t<kIsComplex<T>, std::complex<R>, R>;

template <class T>
double size_of_term(T term) {
  if constexpr (kIsComplex<T>) {
    return std::sqrt(term.real() * term.real() + term.imag() * term.imag());
  } else {
    return std::abs(term);
  }
}

/// Whether entry (row, col) of x a x is near that of x. If a is singular, the large part of x is
/// made of a's null vectors, and x a x loses it. Seeing that takes more than working precision.
template <class T>
bool reproduces_entry(const Stack<const T>& a, const Stack<const T>& x, Index row, Index col) {
  using Wide =
      WithParts<T, std::conditional_t<sizeof(Real<T>) == sizeof(float), double, long double>>;
  Wide entry = 0;
  for (Index i = 0; i < a.rows; ++i) {
    Wide product = 0;
    for (Index j = 0; j < a.cols; ++j) product += Wide(a(i, j)) * Wide(x(j, col));
    entry += Wide(x(row, i)) * product;
  }
  return std::abs(entry - Wide(x(row, col))) < std::abs(Wide(x(row, col))) / 2;
}

}  // namespace

template <class T>
bool is_finite(const Stack<const T>& matrix) {
  bool finite = true;
  for (Index i = 0; i < matrix.rows; ++i) {
    for (Index j = 0; j < matrix.cols; ++j) {
      finite &= std::isfinite(std::real(matrix(i, j))) && std::isfinite(std::imag(matrix(i, j)));
    }
  }
  return finite;
}

template <class T>
bool passes_inverse_test(const Stack<const T>& a, const Stack<const T>& x) {
  // The terms a_ij x_ji sum to n. For a singular matrix they are too large for that sum to mean
  // anything, or, where zeros in a hide the large part of x, the sum is wrong.
  using Term = WithParts<T, double>;
  Term trace = 0;
  double sum_of_sizes = 0;
  double largest = 0;
  Index row = 0;
  Index col = 0;
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.cols; ++j) {
      const Term term = Term(a(i, j)) * Term(x(j, i));
      const double size = size_of_term(term);
      trace += term;
      sum_of_sizes += size;
      if (size > largest) [[unlikely]] {
        largest = size;
        row = j;
        col = i;
      }
    }
  }
  const auto n = static_cast<double>(a.rows);
  const double error = kEpsilon<T> * sum_of_sizes;
  // Those two tests alone let through a few in a hundred large singular matrices.
  constexpr double kClearlySmall = 1.0 / 64;
  return error < std::max(0.5, std::sqrt(n) / 4) && std::abs(trace - n) < 0.5 &&
         (error < kClearlySmall || reproduces_entry(a, x, row, col));
}

#define SHOAL_INSTANTIATE(T)                      \
  template bool is_finite(const Stack<const T>&); \
  template bool passes_inverse_test(const Stack<const T>&, const Stack<const T>&);
SHOAL_FOR_EACH_FLOATING_TYPE(SHOAL_INSTANTIATE)
#undef SHOAL_INSTANTIATE

}  // namespace shoal::cpu
