#pragma once

// Binary ops, element by element, with NumPy's broadcasting and results. docs/elementwise.md lists
// each op's dtypes.

#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <variant>

#include "shoal/channels.hpp"
#include "shoal/convert.hpp"
#include "shoal/op.hpp"

namespace shoal {

// clang-format off
#define SHOAL_FOR_EACH_BINARY_OP(MACRO) \
  MACRO(add) MACRO(subtract) MACRO(multiply) MACRO(divide) MACRO(pow) MACRO(minimum) \
  MACRO(maximum) MACRO(floor_divide) MACRO(remainder) MACRO(fmod) MACRO(squared_difference) \
  MACRO(atan2) MACRO(bias_add) \
  MACRO(equal) MACRO(not_equal) MACRO(greater) MACRO(greater_equal) MACRO(less) MACRO(less_equal) \
  MACRO(logical_and) MACRO(logical_or) MACRO(logical_xor) \
  MACRO(bitwise_and) MACRO(bitwise_or) MACRO(bitwise_xor)
// clang-format on

#define SHOAL_ENUMERATOR(name) name,
enum class BinaryOp : std::uint8_t { SHOAL_FOR_EACH_BINARY_OP(SHOAL_ENUMERATOR) };
#undef SHOAL_ENUMERATOR

/// Only the arithmetic ops, add to bias_add, take ReLU and quantisation.
struct BinaryOptions {
  /// Replaces negative results by 0, before any quantisation. NaN stays.
  bool relu = false;
  /// With any of these, the op runs on the values that the quantised operands stand for. Its other
  /// operands are then float32 or float64.
  std::optional<Quantization> a = std::nullopt;
  std::optional<Quantization> b = std::nullopt;
  std::optional<Quantization> out = std::nullopt;
  /// For an output that is allocated, where there is a choice: bool or int32 for a truth value,
  /// int8 or uint8 if it is quantised, float32 or float64 if only the inputs are.
  std::optional<DType> out_dtype = std::nullopt;
  /// For bias_add: the axis of `a` along which a vector `b` is added.
  int axis = -1;
};

/// An input of a binary op: any view, blocked or not, or a number.
class ViewOrNumber {
 public:
  template <std::convertible_to<ConstChannelView> Array>
  ViewOrNumber(const Array& array) : value_(ConstChannelView(array)) {}
  template <std::convertible_to<Number> Value>
  ViewOrNumber(const Value& value) : value_(Number(value)) {}

  /// One of these is null.
  [[nodiscard]] const ConstChannelView* view() const {
    return std::get_if<ConstChannelView>(&value_);
  }
  [[nodiscard]] const Number* number() const { return std::get_if<Number>(&value_); }

 private:
  std::variant<ConstChannelView, Number> value_;
};

/// out = op(a, b). The inputs have one dtype, and `out` may be either of them.
void binary(Context& ctx, BinaryOp op, const ViewOrNumber& a, const ViewOrNumber& b,
            const ChannelView& out, const BinaryOptions& options = {});
/// The result is never blocked.
Tensor binary(Context& ctx, BinaryOp op, const ViewOrNumber& a, const ViewOrNumber& b,
              const BinaryOptions& options = {});

// The same by name: add(ctx, a, b, out), less(ctx, a, 0.5), and so on.
#define SHOAL_DEFINE(name)                                                       \
  inline void name(Context& ctx, const ViewOrNumber& a, const ViewOrNumber& b,   \
                   const ChannelView& out, const BinaryOptions& options = {}) {  \
    binary(ctx, BinaryOp::name, a, b, out, options);                             \
  }                                                                              \
  inline Tensor name(Context& ctx, const ViewOrNumber& a, const ViewOrNumber& b, \
                     const BinaryOptions& options = {}) {                        \
    return binary(ctx, BinaryOp::name, a, b, options);                           \
  }
SHOAL_FOR_EACH_BINARY_OP(SHOAL_DEFINE)
#undef SHOAL_DEFINE

const Op& binary_op(BinaryOp op);
/// In the order of the enumeration.
std::span<const Op> binary_ops();

/// Throws if an option is set that the op does not take.
Options to_options(BinaryOp op, const BinaryOptions& options);

/// A number as the host tensor of shape () that stands for it in a call whose other input has this
/// dtype. It is for apply(); the calls above do without.
Tensor number_operand(BinaryOp op, const Number& number, DType other, const BinaryOptions& options);

}  // namespace shoal
