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

void check_option_count(const Op& op, const Options& options) {
  if (options.values.size() != std::ssize(op.options)) {
    fail(op.name, "takes {} option values, but got {}; start from default_options()",
         op.options.size(), options.values.size());
  }
}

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
  if (spec.choices.empty()) fail(op.name, "{} must be a number", spec.name);
  fail(op.name, "{} must be one of {}", spec.name, fmt::join(spec.choices, ", "));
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
  const int position = find_option(op, options, name);
  if (!op.options[position].choices.empty()) refuse_value(op, op.options[position]);
  options.values[position] = scalar;
}

void check_options(const Op& op, const Options& options, DType dtype) {
  check_option_count(op, options);
  for (int position = 0; position < options.values.size(); ++position) {
    const OptionSpec& spec = op.options[position];
    if (options.values[position].index() != spec.default_value.index()) refuse_value(op, spec);
    if (!spec.choices.empty()) {
      if (choice_option<std::size_t>(options, position) >= spec.choices.size()) {
        refuse_value(op, spec);
      }
    } else {
      check_scalar(op, spec.name, scalar_option(options, position), dtype);
    }
  }
}

}  // namespace shoal
