#include "cli/number_types.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "src/fail.hpp"

namespace shoal::cli {
namespace {

using npy::Kind;
using npy::ScalarType;

constexpr ScalarType kFloat32{Kind::real, 4};
constexpr ScalarType kFloat64{Kind::real, 8};
constexpr ScalarType kComplex64{Kind::complex, 8};

/// Sums of products of the inputs, which keep whole numbers whole.
bool is_product(const Op& op) { return op.accumulates_with.has_value(); }

/// The scalar options that differ from their defaults.
std::vector<std::complex<double>> given_scalars(const RunOp& command) {
  std::vector<std::complex<double>> scalars;
  for (int i = 0; i < command.options.values.size(); ++i) {
    const OptionValue& value = command.options.values[i];
    const auto* const scalar = std::get_if<std::complex<double>>(&value);
    if (scalar != nullptr && value != command.op->options[i].default_value) {
      scalars.push_back(*scalar);
    }
  }
  return scalars;
}

ScalarType promote_inputs(const RunOp& command, std::span<const npy::Reader> inputs) {
  const bool any_floating = std::ranges::any_of(
      inputs, [](const npy::Reader& input) { return input.header().type.is_floating(); });
  ScalarType type = any_floating ? kFloat32 : ScalarType{Kind::boolean, 1};
  for (const npy::Reader& input : inputs) {
    const ScalarType own = input.header().type;
    type = promote(type, own.is_floating() || is_product(*command.op) ? own : kFloat64);
  }
  // Scalars count as Python's float and complex do: they change the kind, not the precision.
  for (const std::complex<double> scalar : given_scalars(command)) {
    if (!type.is_floating()) type = kFloat64;
    if (scalar.imag() != 0) type = promote(type, kComplex64);
  }
  return type;
}

std::span<const double> elements_of(const ConstView& packed) {
  return {packed.data_as<double>(), static_cast<std::size_t>(packed.count())};
}

/// The product of the factors' magnitudes, which bounds every partial sum of theirs.
Tensor product_of_magnitudes(Context& ctx, const RunOp& command,
                             std::span<const ConstView> factors) {
  std::vector<Tensor> magnitudes;
  for (const ConstView& factor : factors) {
    const Tensor& magnitude = magnitudes.emplace_back(ctx, factor.dtype(), factor.layout());
    std::ranges::transform(elements_of(factor), magnitude.data_as<double>(),
                           [](double value) { return std::abs(value); });
  }
  const std::vector<ConstView> views(magnitudes.begin(), magnitudes.end());
  return shoal::apply(ctx, *command.op, views, command.options).front();
}

}  // namespace

NumberTypes choose_types(const RunOp& command, std::span<const npy::Reader> inputs) {
  if (command.dtype) {
    for (const npy::Reader& input : inputs) {
      if (input.header().type.kind == Kind::complex && !is_complex(*command.dtype)) {
        fail(command.op->name, "{} is {}, so --dtype {} would drop its imaginary parts",
             input.name(), to_string(input.header().type), name_of(*command.dtype));
      }
    }
    return {*command.dtype, npy::scalar_type_of(*command.dtype)};
  }
  const ScalarType type = promote_inputs(command, inputs);
  const auto* const found = std::ranges::find(kFloatingDTypes, type, npy::scalar_type_of);
  return {found == kFloatingDTypes.end() ? DType::float64 : *found, type};
}

std::vector<std::byte> to_exact_integers(Context& ctx, const RunOp& command,
                                         std::span<const ConstView> factors,
                                         const ConstView& product, ScalarType type) {
  const Tensor bounds = product_of_magnitudes(ctx, command, factors);
  if (std::ranges::any_of(elements_of(bounds), [](double bound) { return bound >= 0x1p53; })) {
    fail(command.op->name,
         "the product of {} has sums that reach 2^53, past which shoal cannot keep integers exact; "
         "--dtype float64 accepts a rounded result",
         fmt::join(command.inputs, " and "));
  }
  std::vector<std::byte> integers(static_cast<std::size_t>(product.count() * type.bytes));
  if (!npy::store_integers(elements_of(product), type, integers.data())) {
    fail(command.op->name, "the product of {} overflows {}; --dtype float64 holds it",
         fmt::join(command.inputs, " and "), to_string(type));
  }
  return integers;
}

}  // namespace shoal::cli
