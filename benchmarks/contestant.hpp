#pragma once

#include <complex>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "benchmarks/problem.hpp"

namespace race {

enum class Kind : std::uint8_t {
  /// Held to LAPACK's accuracy.
  ordinary,
  /// Cofactors: less accurate, but the mark to meet at tiny sizes.
  closed_form,
  /// LU with no pivoting. It is shown but never counted, as it is right only by luck.
  unpivoted,
  /// A plain loop over the LAPACK that shoal itself calls for large matrices.
  linked_lapack,
};

/// One way in which a peer solves a problem, on one thread.
template <class T>
struct Contestant {
  std::string name;
  /// Called by several threads at once. Empty if this way does not apply to the problem's size.
  std::function<void(const Batch<T>&)> run;
  Kind kind = Kind::ordinary;
};

template <class T>
using Contestants = std::vector<Contestant<T>>;

template <class T>
inline constexpr bool kIsComplex = false;
template <class Real>
inline constexpr bool kIsComplex<std::complex<Real>> = true;

}  // namespace race
