#pragma once

// What each matrix op's result must satisfy, and what its inputs must be like.

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "cli/plain_matrix.hpp"
#include "shoal/op.hpp"

namespace shoal::cli {

/// One item of a batch. Vectors are columns, and numbers are 1 by 1.
struct Item {
  const Op& op;
  const Options& options;
  /// Of the call's dtype.
  double epsilon;
  double smallest;
  std::vector<PlainMatrix> in = {};
  std::vector<PlainMatrix> out = {};

  /// The Hermitian matrix that one triangle of the first input stands for.
  [[nodiscard]] PlainMatrix hermitian() const;
};

/// What a random first input must be.
enum class Source : std::uint8_t {
  anything,
  invertible,
  definite,
  /// The output of that op. lu's pivots are then the second input.
  cholesky,
  lu,
};

struct Equation {
  std::string_view op;
  Source source;
  /// A scaled residual, which LAPACK's accuracy keeps under 30. NaN counts as infinity.
  double (*residual)(const Item&);
};

std::span<const Equation> spectral_equations();

/// Null if there is none for this op with these options.
const Equation* equation_of(const Op& op, const Options& options);

}  // namespace shoal::cli
