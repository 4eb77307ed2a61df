#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "shoal/op.hpp"
#include "src/call.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

int find_option(const Op& op, const Options& options, std::string_view name) {
  check_option_count(op, options);
  std::vector<std::string_view> names;
  for (const OptionSpec& spec : op.options) {
    if (spec.name == name) return static_cast<int>(names.size());
    names.push_back(spec.name);
  }
  fail(op.name, "there is no option '{}'; the options are {}", name, fmt::join(names, ", "));
}

[[noreturn]] void refuse_value(const Op& op, const OptionSpec& spec) {
  const OptionKind kind = spec.kind();
  if (kind == OptionKind::scalar) fail(op.name, "{} must be a number", spec.name);
  if (kind == OptionKind::integer) fail(op.name, "{} must be an integer", spec.name);
  if (kind == OptionKind::flag) fail(op.name, "{} must be true or false", spec.name);
  if (kind == OptionKind::integers) fail(op.name, "{} must be a list of integers", spec.name);
  fail(op.name, "{} must be one of {}", spec.name, fmt::join(spec.choices, ", "));
}

bool is_choice(const OptionSpec& spec, std::int64_t position) {
  return position >= 0 && position < std::ssize(spec.choices);
}

void check_kind(const Op& op, const OptionSpec& spec, const OptionValue& value) {
  const bool fits =
      value.index() == spec.default_value.index() ||
      (std::holds_alternative<std::complex<double>>(value) && spec.kind() == OptionKind::scalar);
  if (!fits || (!spec.choices.empty() && !is_choice(spec, std::get<std::int64_t>(value)))) {
    refuse_value(op, spec);
  }
}

void check_scalar(const Op& op, std::string_view name, std::complex<double> scalar, DType dtype) {
  if (scalar.imag() != 0 && !is_complex(dtype)) {
    fail(op.name, "{} is {}{:+}j, but the operands are {}, so it must be real", name, scalar.real(),
         scalar.imag(), name_of(dtype));
  }
  const double size = std::max(std::abs(scalar.real()), std::abs(scalar.imag()));
  const bool single = dtype == DType::float32 || dtype == DType::complex64;
  using Limits = std::numeric_limits<float>;
  if (single && std::isfinite(size) && size != 0 &&
      (size > Limits::max() || size < Limits::denorm_min())) {
    fail(op.name, "{} has magnitude {}, which is outside the range of {}", name, size,
         name_of(dtype));
  }
}

}  // namespace

void check_option_count(const Op& op, const Options& options) {
  if (options.values.size() != std::ssize(op.options)) {
    fail(op.name, "takes {} option values, but got {}; start from default_options()",
         op.options.size(), options.values.size());
  }
}

OptionKind OptionSpec::kind() const {
  if (!choices.empty()) return OptionKind::choice;
  if (std::holds_alternative<std::int64_t>(default_value)) return OptionKind::integer;
  if (std::holds_alternative<bool>(default_value)) return OptionKind::flag;
  return std::holds_alternative<Shape>(default_value) ? OptionKind::integers : OptionKind::scalar;
}

std::string option_text(const OptionSpec& spec, const OptionValue& value) {
  std::string text = "not given";
  if (const auto* scalar = std::get_if<std::complex<double>>(&value)) {
    // Adding zero makes -0 read as 0.
    text = fmt::format("{}{:+}j", scalar->real() + 0.0, scalar->imag() + 0.0);
  } else if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    text =
        is_choice(spec, *integer) ? std::string(spec.choices[*integer]) : fmt::to_string(*integer);
  } else if (const auto* flag = std::get_if<bool>(&value)) {
    text = fmt::to_string(*flag);
  } else if (const auto* list = std::get_if<Shape>(&value)) {
    text = to_string(*list);
  }
  return fmt::format("{} {}", spec.name, text);
}

Options default_options(const Op& op) {
  Options options;
  for (const OptionSpec& spec : op.options) options.values.push_back(spec.default_value);
  return options;
}

void set_option(const Op& op, Options& options, std::string_view name, std::string_view choice) {
  const int position = find_option(op, options, name);
  const OptionSpec& spec = op.options[position];
  const auto found = std::ranges::find(spec.choices, choice);
  if (found == spec.choices.end()) refuse_value(op, spec);
  options.values[position] = choice_value(found - spec.choices.begin());
}

void set_option(const Op& op, Options& options, std::string_view name,
                std::complex<double> scalar) {
  set_option_value(op, options, name, scalar);
}

void set_option_value(const Op& op, Options& options, std::string_view name,
                      const OptionValue& value) {
  const int position = find_option(op, options, name);
  check_kind(op, op.options[position], value);
  options.values[position] = value;
}

void check_options(const Op& op, const Options& options, DType dtype) {
  check_option_count(op, options);
  for (int position = 0; position < options.values.size(); ++position) {
    const OptionSpec& spec = op.options[position];
    check_kind(op, spec, options.values[position]);
    if (const auto* scalar = std::get_if<std::complex<double>>(&options.values[position])) {
      check_scalar(op, spec.name, *scalar, dtype);
    }
  }
}

}  // namespace shoal
