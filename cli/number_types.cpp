#include "cli/number_types.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cli/residual.hpp"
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

bool has_integers(const Op& op) { return !std::ranges::all_of(op.dtypes, is_floating); }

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

void check_conversion(const RunOp& command, const npy::Reader& input) {
  const ScalarType type = input.header().type;
  const bool drops_imaginary = type.kind == Kind::complex && !is_complex(*command.dtype);
  if (drops_imaginary || (type.is_floating() && !is_floating(*command.dtype))) {
    fail(command.op->name, "{} is {}, so --dtype {} would drop its {}", input.name(),
         to_string(type), name_of(*command.dtype),
         drops_imaginary ? "imaginary parts" : "fractions");
  }
}

/// ReLU would see a result before it wraps to its own type, and so with the wrong sign.
void check_no_relu(const RunOp& command, ScalarType type, DType wider) {
  const Op& op = *command.op;
  const auto relu = std::ranges::find(op.options, "relu", &OptionSpec::name);
  if (relu == op.options.end() ||
      command.options.values[relu - op.options.begin()] == relu->default_value) {
    return;
  }
  if (type.kind == Kind::unsigned_integer) {
    fail(op.name, "the result is {}, which is never negative; leave relu out", to_string(type));
  }
  fail(op.name, "relu does not take {}; cast the operands to {}", to_string(type), name_of(wider));
}

std::span<const double> elements_of(const ConstView& packed) {
  return {packed.data_as<double>(), static_cast<std::size_t>(packed.count())};
}

}  // namespace

std::optional<DType> smallest_for(ScalarType type, std::span<const DType> dtypes) {
  if (type == ScalarType{Kind::unsigned_integer, 8}) type.kind = Kind::signed_integer;
  for (const DType dtype : kAllDTypes) {
    const ScalarType candidate = npy::scalar_type_of(dtype);
    if (std::ranges::count(dtypes, dtype) > 0 && candidate.is_floating() == type.is_floating() &&
        promote(type, candidate) == candidate) {
      return dtype;
    }
  }
  return std::nullopt;
}

ScalarType promote_inputs(const RunOp& command, std::span<const ScalarType> inputs) {
  const bool any_floating = std::ranges::any_of(inputs, &ScalarType::is_floating);
  ScalarType type = any_floating ? kFloat32 : ScalarType{Kind::boolean, 1};
  for (const ScalarType own : inputs) {
    type = promote(type, own.is_floating() || !command.op->reports_status ? own : kFloat64);
  }
  if (has_integers(*command.op)) return type;
  // Scalars count as Python's float and complex do: they change the kind, not the precision.
  for (const std::complex<double> scalar : given_scalars(command)) {
    if (!type.is_floating()) type = kFloat64;
    if (scalar.imag() != 0) type = promote(type, kComplex64);
  }
  return type;
}

DType dtype_for(const Op& op, ScalarType type) {
  if (const std::optional<DType> own = smallest_for(type, op.dtypes)) return *own;
  if (!type.is_floating() && std::ranges::count(op.dtypes, DType::float64) > 0)
    return DType::float64;
  // A type that the op does not take is passed on, for describe() to refuse by name.
  return smallest_for(type, kAllDTypes).value();
}

NumberTypes types_for(const Op& op, ScalarType type) {
  if (type.is_floating()) return {};
  const std::optional<DType> own = smallest_for(type, op.dtypes);
  const bool is_widened = own && npy::scalar_type_of(*own) != type && type.kind != Kind::boolean;
  if (!is_product(op) && !is_widened) return {};
  return {{}, type, is_product(op)};
}

NumberTypes choose_types(const RunOp& command, std::span<const npy::Reader> inputs) {
  const Op& op = *command.op;
  const auto has_own_dtype = [&](std::size_t i) {
    return i < command.inputs.size() &&
           !own_dtypes(op, static_cast<int>(i), command.options).empty();
  };
  std::vector<ScalarType> promoted;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (has_own_dtype(i)) continue;
    promoted.push_back(inputs[i].header().type);
    if (command.dtype) check_conversion(command, inputs[i]);
  }
  const ScalarType type = promote_inputs(command, promoted);
  const DType shared = command.dtype ? *command.dtype : dtype_for(op, type);
  NumberTypes types = command.dtype ? NumberTypes{} : types_for(op, type);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const ScalarType own = inputs[i].header().type;
    DType dtype = has_own_dtype(i) ? smallest_for(own, kAllDTypes).value() : shared;
    // Pivots, for one, come as integers of any width.
    if (has_own_dtype(i) && !own.is_floating()) dtype = op.inputs[i].dtype.value_or(dtype);
    types.inputs.push_back(dtype);
  }
  return types;
}

ScalarType type_to_write(const RunOp& command, const NumberTypes& types,
                         std::span<const Argument> arguments, int output, DType dtype) {
  if (types.is_exact_product) return *types.stands_for;
  const ScalarType own = npy::scalar_type_of(dtype);
  const bool is_unsigned_sum =
      command.op->reducer != nullptr && dtype == DType::int64 &&
      (arguments[0].dtype == DType::uint8 ||
       (types.stands_for && types.stands_for->kind == Kind::unsigned_integer));
  if (types.stands_for && !is_floating(dtype)) {
    // The output follows the inputs' type if it does so for another integer type too.
    std::vector<Argument> other(arguments.begin(), arguments.end());
    for (Argument& argument : other)
      argument.dtype = dtype == DType::int32 ? DType::int64 : DType::int32;
    if (dtype == arguments[0].dtype &&
        describe(*command.op, other, command.options).output_dtypes[output] == other[0].dtype) {
      check_no_relu(command, *types.stands_for, dtype);
      return *types.stands_for;
    }
  }
  return is_unsigned_sum ? ScalarType{Kind::unsigned_integer, 8} : own;
}

bool keeps_fortran_order(const Op& op, const Geometry& geometry, int output,
                         std::span<const npy::Header> inputs) {
  if (op.reducer != nullptr || op.reports_status || geometry.output_cores[output].rank() > 0)
    return false;
  bool has_any = false;
  for (const npy::Header& input : inputs) {
    if (input.shape != geometry.batch) continue;
    if (!input.fortran_order) return false;
    has_any = true;
  }
  return has_any;
}

bool may_be_inexact(ScalarType type, std::int64_t terms) {
  return std::ldexp(static_cast<double>(terms), 2 * 8 * type.bytes) >= 0x1p53;
}

void check_exactness(const RunOp& command, ScalarType type, std::span<const ConstView> factors) {
  if (!may_be_inexact(type, factors[0].count())) return;
  // The product of the factors' magnitudes bounds every partial sum of theirs.
  Context ctx({.threads = 1});
  std::vector<Tensor> magnitudes;
  for (const ConstView& factor : factors) magnitudes.push_back(magnitudes_of(ctx, factor));
  const std::vector<ConstView> views(magnitudes.begin(), magnitudes.end());
  const Tensor bounds = shoal::apply(ctx, *command.op, views, command.options).front();
  if (std::ranges::any_of(elements_of(bounds), [](double bound) { return bound >= 0x1p53; })) {
    fail(command.op->name,
         "the product of {} has sums that reach 2^53, past which shoal cannot keep integers exact; "
         "--dtype float64 accepts a rounded result",
         fmt::join(command.inputs, " and "));
  }
}

void narrow_in_place(const RunOp& command, const View& packed, ScalarType type) {
  auto* const elements = static_cast<std::byte*>(packed.data());
  if (type == npy::scalar_type_of(packed.dtype())) return;
  if (!is_floating(packed.dtype())) return npy::wrap_integers(packed, type, elements);
  if (!npy::store_integers(elements_of(packed), type, elements)) {
    fail(command.op->name, "the product of {} overflows {}; --dtype float64 holds it",
         fmt::join(command.inputs, " and "), to_string(type));
  }
}

}  // namespace shoal::cli
