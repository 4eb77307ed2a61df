#pragma once

// Judges of results. They use plain loops in long double, and nothing of the library.

#include "shoal/matmul.hpp"
#include "tests/support/array.hpp"

namespace shoal::test {

/// LAPACK's threshold for its scaled residuals.
inline constexpr double kRatioLimit = 30;

// Each takes single matrices. Norms are 1-norms, u is the unit roundoff, and NaN in gives NaN out.

/// |XA - I| / (n |A| |X| u), as in LAPACK's get03. For a dense matrix past n = 160 it takes the
/// worst of a random sample of columns, each of which depends on all of X.
double inverse_ratio(const Array& a, const Array& x, DType dtype);

/// The worst column's |b - Ax| / (|A| |x| u), as in LAPACK's get02.
double solve_ratio(const Array& a, const Array& b, const Array& x, DType dtype);

/// The worst element's error in c, over the bound that any order of summation meets. Under 1
/// passes.
double product_ratio(const Array& a, const Array& b, const Array& old_c, const Array& c,
                     const MatmulOptions& options, DType dtype);

/// a[i] b[i] for two batches of one shape.
Array multiply(const Array& a, const Array& b);

/// Falling, by one-sided Jacobi rotations.
std::vector<double> singular_values(const Array& a);

}  // namespace shoal::test
