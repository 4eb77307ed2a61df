#pragma once

#include <complex>
#include <span>
#include <variant>

#include "shoal/op.hpp"

namespace shoal {

/// A checked call with a batch that is not empty, as a kernel sees it.
struct Call {
  const Op& op;
  const Context& ctx;
  std::span<const ConstView> inputs;
  std::span<const View> outputs;
  const Options& options;
  const Geometry& geometry;
};

template <class Enum>
Enum choice_option(const Options& options, int position) {
  return static_cast<Enum>(std::get<std::int64_t>(options.values[position]));
}

inline std::complex<double> scalar_option(const Options& options, int position) {
  return std::get<std::complex<double>>(options.values[position]);
}

inline std::int64_t integer_option(const Options& options, int position) {
  return std::get<std::int64_t>(options.values[position]);
}

inline bool flag_option(const Options& options, int position) {
  return std::get<bool>(options.values[position]);
}

inline const Shape& list_option(const Options& options, int position) {
  return std::get<Shape>(options.values[position]);
}

inline bool is_given(const Options& options, int position) {
  return !std::holds_alternative<std::monostate>(options.values[position]);
}

template <class Enum>
constexpr OptionValue choice_value(Enum choice) {
  return static_cast<std::int64_t>(choice);
}

/// The geometry that follows from one string of core axes per input, and the op's outputs. A
/// letter that only outputs have gets extent 0, for the caller to replace.
Geometry match_signature(const Op& op, std::span<const Argument> inputs,
                         std::span<const std::string_view> input_axes);

/// Names the inputs as the op does.
SmallVector<Argument, kMaxOperands> arguments_of(const Op& op, std::span<const ConstView> inputs);

// Steps of apply(), for calls that an op cannot describe in full. The last two look only at
// addresses and overlap.
void check_form(const Op& op, const Argument& given, DType dtype, const Shape& shape);
void check_memory(const Call& call);
std::byte* checked_workspace(Context& ctx, const Call& call, std::size_t bytes);

/// The checks of memory that apply() makes, for work that is not an op.
void check_destination(const Context& ctx, std::string_view op, const View& out,
                       const ConstView* source = nullptr);

void check_option_count(const Op& op, const Options& options);

/// Throws unless there is one value of the right kind for each of the op's options.
void check_options(const Op& op, const Options& options, DType dtype);

}  // namespace shoal
