#pragma once

// The elementwise ops from their definitions, in wide arithmetic and with none of shoal's code.

#include "tests/tensor/support.hpp"

namespace shoal::test {

/// As `dtype`, or a bool, holds the result.
Value reference(BinaryOp op, DType dtype, Value a, Value b);

/// `computed` is the float in which the division is made.
Wide quantized(Wide value, DType dtype, const Quantization& quantization, DType computed);
Wide dequantized(Wide value, const Quantization& quantization, DType computed);

}  // namespace shoal::test
