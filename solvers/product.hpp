#pragma once

#include <utility>

#include "solvers/matmul_options.hpp"
#include "src/stack.hpp"

namespace shoal {

/// c = alpha a b + beta c, with transposes folded into the strides.
template <class T>
struct Product {
  Stack<const T> a;
  Stack<const T> b;
  Stack<T> c;
  T alpha;
  T beta;
  bool conjugate_a = false;
  bool conjugate_b = false;

  Product(const Stack<const T>& left, const Stack<const T>& right, const Stack<T>& result,
          const MatmulOptions& options)
      : a(transposes(options.transform_a) ? left.transposed() : left),
        b(transposes(options.transform_b) ? right.transposed() : right),
        c(result),
        alpha(narrow(options.alpha)),
        beta(narrow(options.beta)),
        conjugate_a(kIsComplex<T> && conjugates(options.transform_a)),
        conjugate_b(kIsComplex<T> && conjugates(options.transform_b)) {}

  /// The matrices from `first` on.
  [[nodiscard]] Product from(Index first) const {
    Product result = *this;
    result.a = a.from(first);
    result.b = b.from(first);
    result.c = c.from(first);
    return result;
  }

  /// The same product as c^T = b^T a^T.
  [[nodiscard]] Product transposed() const {
    Product result = *this;
    result.a = b.transposed();
    result.b = a.transposed();
    result.c = c.transposed();
    std::swap(result.conjugate_a, result.conjugate_b);
    return result;
  }

 private:
  static T narrow(std::complex<double> value) {
    if constexpr (kIsComplex<T>) {
      return static_cast<T>(value);
    } else {
      return static_cast<T>(value.real());
    }
  }
};

}  // namespace shoal
