#include "tests/tensor/binary_reference.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace shoal::test {
namespace {

using Integer = __int128;

std::optional<bool> truth(BinaryOp op, Value a, Value b) {
  const bool has_a = a != Value(0);
  const bool has_b = b != Value(0);
  switch (op) {
    case BinaryOp::equal:
      return a == b;
    case BinaryOp::not_equal:
      return a != b;
    case BinaryOp::greater:
      return a.real() > b.real();
    case BinaryOp::greater_equal:
      return a.real() >= b.real();
    case BinaryOp::less:
      return a.real() < b.real();
    case BinaryOp::less_equal:
      return a.real() <= b.real();
    case BinaryOp::logical_and:
      return has_a && has_b;
    case BinaryOp::logical_or:
      return has_a || has_b;
    case BinaryOp::logical_xor:
      return has_a != has_b;
    default:
      return std::nullopt;
  }
}

Integer wrapped(Integer value) { return static_cast<std::int64_t>(value); }

Integer integer_power(Integer base, Integer exponent) {
  if (exponent < 0) return base * base == 1 ? integer_power(base, -exponent) : 0;
  if (exponent == 0) return 1;
  const Integer half = integer_power(base, exponent / 2);
  return wrapped(wrapped(half * half) * (exponent % 2 == 1 ? base : 1));
}

Integer on_integers(BinaryOp op, Integer a, Integer b) {
  const Integer modulus = b == 0 ? 0 : (a % b + b) % b;
  switch (op) {
    case BinaryOp::subtract:
      return a - b;
    case BinaryOp::multiply:
      return a * b;
    case BinaryOp::pow:
      return integer_power(a, b);
    case BinaryOp::minimum:
      return std::min(a, b);
    case BinaryOp::maximum:
      return std::max(a, b);
    case BinaryOp::floor_divide:
      return b == 0 ? 0 : (a - modulus) / b;
    case BinaryOp::remainder:
      return modulus;
    case BinaryOp::fmod:
      return b == 0 ? 0 : a % b;
    case BinaryOp::squared_difference:
      return wrapped(a - b) * wrapped(a - b);
    case BinaryOp::bitwise_and:
      return a & b;
    case BinaryOp::bitwise_or:
      return a | b;
    case BinaryOp::bitwise_xor:
      return a ^ b;
    default:
      return a + b;
  }
}

Wide floored_quotient(Wide a, Wide b) {
  if (b == 0) return a / b;
  if (std::isinf(a)) return kNaN;
  if (std::isinf(b) && a != 0 && std::signbit(a) != std::signbit(b) && !std::isnan(a)) return -1;
  return std::floor(a / b);
}

Wide floored_remainder(Wide a, Wide b) {
  const Wide rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(Wide{0}, b);
  return std::signbit(rest) == std::signbit(b) ? rest : rest + b;
}

/// The basic operations are made in T, since rounding twice would differ.
template <class T>
Wide on_reals(BinaryOp op, T a, T b) {
  const bool is_before = a < b || (a == b && std::signbit(a));
  const bool unordered = std::isunordered(a, b);
  switch (op) {
    case BinaryOp::subtract:
      return a - b;
    case BinaryOp::multiply:
      return a * b;
    case BinaryOp::divide:
      return a / b;
    case BinaryOp::pow:
      return std::pow(Wide{a}, Wide{b});
    case BinaryOp::minimum:
      return unordered ? a + b : (is_before ? a : b);
    case BinaryOp::maximum:
      return unordered ? a + b : (is_before ? b : a);
    case BinaryOp::floor_divide:
      return floored_quotient(a, b);
    case BinaryOp::remainder:
      return floored_remainder(a, b);
    case BinaryOp::fmod:
      return std::fmod(Wide{a}, Wide{b});
    case BinaryOp::squared_difference:
      return (a - b) * (a - b);
    case BinaryOp::atan2:
      return std::atan2(Wide{a}, Wide{b});
    default:
      return a + b;
  }
}

Value on_complex(BinaryOp op, Value a, Value b) {
  switch (op) {
    case BinaryOp::subtract:
      return a - b;
    case BinaryOp::multiply:
      return a * b;
    case BinaryOp::divide:
      return a / b;
    case BinaryOp::pow:
      return std::exp(b * std::log(a));
    case BinaryOp::squared_difference:
      return (a - b) * (a - b);
    default:
      return a + b;
  }
}

}  // namespace

Value reference(BinaryOp op, DType dtype, Value a, Value b) {
  if (const std::optional<bool> holds = truth(op, a, b)) return *holds ? 1 : 0;
  if (is_complex(dtype)) return stored_as(dtype, on_complex(op, a, b));
  if (dtype == DType::float32) return stored_as(dtype, on_reals<float>(op, a.real(), b.real()));
  if (dtype == DType::float64) return stored_as(dtype, on_reals<double>(op, a.real(), b.real()));
  const Integer exact =
      on_integers(op, static_cast<Integer>(a.real()), static_cast<Integer>(b.real()));
  return stored_as(dtype, static_cast<Wide>(wrapped(exact)));
}

Wide quantized(Wide value, DType dtype, const Quantization& quantization, DType computed) {
  if (std::isnan(value)) return quantization.zero_point;
  const Value scale = stored_as(computed, quantization.scale);
  const Wide steps = std::nearbyint(reference(BinaryOp::divide, computed, value, scale).real());
  const auto [lowest, highest] = range_of(dtype);
  return std::clamp(steps + quantization.zero_point, lowest, highest) + 0;
}

Wide dequantized(Wide value, const Quantization& quantization, DType computed) {
  return reference(BinaryOp::multiply, computed, value - quantization.zero_point,
                   stored_as(computed, quantization.scale))
      .real();
}

}  // namespace shoal::test
