#pragma once

// Casts, quantisation, and tensors filled from a rule.

#include <complex>
#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>
#include <variant>

#include "shoal/op.hpp"

namespace shoal {

/// A value that takes the dtype of the tensor that it meets, as a Python number does in NumPy 2.
/// One that the dtype cannot hold, such as 2.5 or 300 for int8, is refused.
class Number {
 public:
  template <std::integral Integer>
  Number(Integer value) : value_(static_cast<std::int64_t>(value)) {
    if (value > 0 && static_cast<std::int64_t>(value) < 0)
      value_ = std::complex(static_cast<double>(value));
  }
  template <std::floating_point Float>
  Number(Float value) : value_(std::complex(static_cast<double>(value))) {}
  template <class Float>
  Number(std::complex<Float> value) : value_(std::complex<double>(value)) {}

  [[nodiscard]] const std::variant<std::int64_t, std::complex<double>>& value() const {
    return value_;
  }

 private:
  std::variant<std::int64_t, std::complex<double>> value_;
};

/// An int8 or uint8 value q stands for (q - zero_point) * scale, as in ONNX.
struct Quantization {
  /// Positive and finite.
  double scale = 1;
  /// Within the range of the dtype.
  std::int32_t zero_point = 0;
};

/// y = x in y's dtype, as NumPy's astype: integers wrap, floats are truncated, and complex values
/// lose their imaginary parts. A float that is out of an integer's range saturates; NaN becomes 0.
void cast(Context& ctx, const ConstView& x, const View& y);
Tensor cast(Context& ctx, const ConstView& x, DType dtype);

/// From float32 or float64 to int8 or uint8: q = round(x / scale) + zero_point. Ties go to even,
/// values saturate, and NaN becomes the zero point.
void quantize(Context& ctx, const ConstView& x, const View& q, const Quantization& quantization);
Tensor quantize(Context& ctx, const ConstView& x, DType dtype, const Quantization& quantization);

/// The reverse.
void dequantize(Context& ctx, const ConstView& q, const View& x, const Quantization& quantization);
Tensor dequantize(Context& ctx, const ConstView& q, DType dtype, const Quantization& quantization);

void fill(Context& ctx, const View& out, const Number& value);

/// Element i, in row-major order, is start + i * step. An integer dtype must hold every element.
void arange(Context& ctx, const View& out, const Number& start = 0, const Number& step = 1);
/// As NumPy's: the values before `stop`.
Tensor arange(Context& ctx, DType dtype, const Number& start, const Number& stop,
              const Number& step = 1);

/// Evenly spaced floats in row-major order. With `endpoint`, the last is exactly `stop`.
void linspace(Context& ctx, const View& out, double start, double stop, bool endpoint = true);
Tensor linspace(Context& ctx, DType dtype, double start, double stop, std::int64_t count,
                bool endpoint = true);

const Op& cast_op();
const Op& quantize_op();
const Op& dequantize_op();

/// For cast_op(), or with a quantisation for the other two.
Options conversion_options(DType to, const std::optional<Quantization>& quantization = {});

}  // namespace shoal
