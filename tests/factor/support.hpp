#pragma once

#include <vector>

#include "shoal/cholesky.hpp"
#include "shoal/det.hpp"
#include "shoal/lu.hpp"
#include "tests/support/fixture.hpp"
#include "tests/support/oracle.hpp"

namespace shoal::test {

struct Results {
  /// A vector is one column, and a number a 1 by 1 matrix.
  std::vector<Array> outputs;
  Statuses statuses;

  [[nodiscard]] const Array& operator[](std::size_t i) const { return outputs.at(i); }
};

class FactorTest : public OpTest {
 protected:
  /// Sizes on each side of the limits between kernels.
  static std::vector<Index> sizes();

  /// A size that takes a tile on a CPU, and a block on a GPU.
  static Index tile_size() { return tests_cuda() ? 35 : 43; }

  /// Runs an op in fenced memory, and checks that it wrote only its outputs.
  Results call(const Op& op, const std::vector<Array>& inputs, Options options,
               Arrangement arrangement = Arrangement::row_major, bool in_place = false);

  /// Whether results have the same bits however a batch is cut and laid out.
  static bool promises_bits(Index n);

  /// Expects the same results in every arrangement, in place, and from one matrix alone.
  void expect_independent_of_layout(const Op& op, const std::vector<Array>& inputs,
                                    const Options& options);
};

Array adjoint(const Array& a);

/// Puts a small matrix in the top left corner of `diagonal` times the identity.
Array embedded(const Array& corner, Index n, Scalar diagonal = 1);

/// The 1-norm of one matrix.
double norm_of(const Array& a);

/// |product - a| / (n |a| u) for one matrix, as in LAPACK's get01 and pot01.
double factor_ratio(const Array& a, const Array& product, DType dtype);

bool is_all_nan(const Array& a);

}  // namespace shoal::test
