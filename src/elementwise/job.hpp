#pragma once

// Elementwise work as plain data, which each backend runs in one pass.

#include <array>
#include <cstddef>
#include <cstdint>

#include "src/elementwise/arithmetic.hpp"
#include "src/nest.hpp"

namespace shoal {

class Context;

struct Source {
  /// A constant is one element, held in `value`. So is a Sequence of int64 or float64, whose
  /// index is the offset on this source's track.
  enum class Kind : std::uint8_t { memory, constant, sequence };

  Kind kind = Kind::constant;
  DType dtype = DType::float64;
  const void* data = nullptr;
  std::array<std::uint64_t, 2> value = {};
  Quantizer quantizer = {};
};

/// out = function(a, b). The sources are first converted or dequantised to `computed`. The result
/// then goes through ReLU, and is quantised, or widened from bool to int32, if `out` asks for it.
struct ElementwiseJob {
  /// The tracks of `nest`.
  static constexpr int kOut = 0;
  static constexpr int kA = 1;
  static constexpr int kB = 2;

  Function function = Function::first;
  DType computed = DType::float64;
  bool relu = false;
  Source a;
  Source b;
  void* out = nullptr;
  DType out_dtype = DType::float64;
  Quantizer out_quantizer = {};
  /// Not empty, and ordered by kOut.
  Nest nest;

  [[nodiscard]] constexpr DType result_dtype() const {
    return is_comparison(function) ? DType::boolean : computed;
  }
};

namespace cpu {
void run(const Context& ctx, const ElementwiseJob& job);
}
namespace cuda {
void run(const Context& ctx, const ElementwiseJob& job);
}

}  // namespace shoal
