#pragma once

#include <string>
#include <vector>

#include "tests/support/fixture.hpp"
#include "tests/support/oracle.hpp"

namespace shoal::test {

/// The outputs of a call on one batch axis. Vectors are columns, and numbers are 1 by 1.
struct Results {
  std::vector<Array> outputs;
  Statuses statuses;
};

struct Size {
  Index m;
  Index n;
};

std::ostream& operator<<(std::ostream& out, Size size);

class DecompositionTest : public OpTest {
 protected:
  /// Also fails the test if an input, or a gap in an output, changes.
  Results call(const Op& op, const std::vector<Array>& inputs, Options options,
               Arrangement arrangement = Arrangement::row_major);

  /// Random, graded, clustered, rank-deficient, sparse and badly scaled matrices, rounded to the
  /// dtype. Where they are slow to judge or to simulate, each dtype takes a different part.
  Array hard_matrices(Size size, bool hermitian = false);

  /// Rounded to the dtype, and Hermitian if it is square.
  Array easy_matrices(Index count, Size size);

  /// With these singular values or, if `hermitian`, eigenvalues.
  Array with_spectrum(Size size, const std::vector<double>& values, bool hermitian = false);

  /// Whether shoal's own kernels take a small matrix.
  static bool is_own_kernel();
};

Array adjoint(const Array& a);
/// a diag(column), of as many columns of a as that has entries.
Array times_diagonal(const Array& a, const Array& column);
Array top_rows(const Array& a, Index count);
double norm(const Array& a);
/// |a - b| in the 1-norm. NaN in gives NaN out.
double distance(const Array& a, const Array& b);

// LAPACK's test ratios, for single matrices.

/// |a - rebuilt| / (max(m, n) |a| eps).
double residual_ratio(const Array& a, const Array& rebuilt, DType dtype);
/// |q^H q - I| / (m eps).
double orthogonality_ratio(const Array& q, DType dtype);

}  // namespace shoal::test
