#pragma once

// From the files' number types to the one that an op computes in, and back.

#include <cstddef>
#include <span>
#include <vector>

#include "cli/request.hpp"
#include "src/npy/array_file.hpp"

namespace shoal::cli {

struct NumberTypes {
  DType computed = DType::float64;
  /// That of `computed`, except that a product of integers or booleans keeps their type.
  npy::ScalarType written;
};

/// Promotes as numpy.matmul does for products, and as numpy.linalg does for the other ops.
NumberTypes choose_types(const RunOp& command, std::span<const npy::Reader> inputs);

/// Turns a product of whole numbers that was computed in float64 into `type`. Throws unless no
/// rounding can have happened and every value fits.
std::vector<std::byte> to_exact_integers(Context& ctx, const RunOp& command,
                                         std::span<const ConstView> factors,
                                         const ConstView& product, npy::ScalarType type);

}  // namespace shoal::cli
