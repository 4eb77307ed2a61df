#pragma once

// From the files' number types to the ones that an op computes in, and back.

#include <optional>
#include <span>
#include <vector>

#include "cli/request.hpp"
#include "src/npy/array_file.hpp"

namespace shoal::cli {

struct NumberTypes {
  /// What each file is converted to.
  std::vector<DType> inputs;
  /// The integer type that NumPy would compute in, if the op has to use a wider type instead.
  std::optional<npy::ScalarType> stands_for = std::nullopt;
  /// Whether that wider type is float64, for a product of integers or booleans.
  bool is_exact_product = false;
};

/// The smallest of `dtypes` that holds `type` and is whole if it is. Nothing is wider than int64,
/// which therefore stands in for uint64.
std::optional<DType> smallest_for(npy::ScalarType type, std::span<const DType> dtypes);

/// Promotes as NumPy does, and for ops with a status as numpy.linalg does.
npy::ScalarType promote_inputs(const RunOp& command, std::span<const npy::ScalarType> inputs);

/// What an op computes in, for inputs that promote to `type`.
DType dtype_for(const Op& op, npy::ScalarType type);

/// Whether that stands for `type`. It leaves out the inputs.
NumberTypes types_for(const Op& op, npy::ScalarType type);

/// All of those, for a command's files.
NumberTypes choose_types(const RunOp& command, std::span<const npy::Reader> inputs);

/// The type of the file that receives an output of `dtype`.
npy::ScalarType type_to_write(const RunOp& command, const NumberTypes& types,
                              std::span<const Argument> arguments, int output, DType dtype);

/// As in NumPy, an elementwise result has it if all inputs of its own shape do. That spares a
/// transposition through the disk.
bool keeps_fortran_order(const Op& op, const Geometry& geometry, int output,
                         std::span<const npy::Header> inputs);

/// Whether float64 could round a sum of so many products of whole numbers of `type`.
bool may_be_inexact(npy::ScalarType type, std::int64_t terms);

/// Throws unless float64 gives the product of these whole numbers of `type` without rounding.
void check_exactness(const RunOp& command, npy::ScalarType type,
                     std::span<const ConstView> factors);

/// Packs a result as `type` at the start of its memory. Integers wrap, as in NumPy, but a product
/// that overflows is refused.
void narrow_in_place(const RunOp& command, const View& packed, npy::ScalarType type);

}  // namespace shoal::cli
