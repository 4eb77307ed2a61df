// The check for an op whose result satisfies no equation: a second opinion from other kernels.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>

#include "cli/residual.hpp"
#include "shoal/split.hpp"
#include "src/call.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {
namespace {

Tensor packed_copy(Context& ctx, const ConstView& values) {
  Tensor packed(ctx, values.dtype(), values.shape());
  copy(ctx, values, packed);
  return packed;
}

/// Runs the op on copies of its operands, made by `make`.
template <class Make>
std::vector<Tensor> recompute(Context& ctx, const Solution& solution, Options options,
                              const Make& make) {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  inputs.reserve(solution.inputs.size());
  outputs.reserve(solution.outputs.size());
  for (const ConstView& input : solution.inputs) inputs.push_back(make(ctx, input));
  for (const ConstView& output : solution.outputs) {
    outputs.push_back(solution.old_values && outputs.empty()
                          ? make(ctx, *solution.old_values)
                          : Tensor(ctx, output.dtype(), output.shape()));
  }
  options.status.reset();
  // A matrix that fails is NaN, and is compared as such.
  static_cast<void>(try_apply(ctx, solution.op,
                              std::vector<ConstView>(inputs.begin(), inputs.end()),
                              std::vector<View>(outputs.begin(), outputs.end()), options));
  return outputs;
}

/// How many input elements, or products of them, go into one element of the result.
double terms_of(const Solution& solution) {
  const Op& op = solution.op;
  // Of the last input that every call has, which is a convolution's filters, not its bias.
  const int input = required_inputs(op) - 1;
  Shape shape = solution.inputs[input].shape();
  for (const SplitAxis& axis :
       split_axes(op, arguments_of(op, solution.inputs), solution.options)) {
    if (axis.inputs[input] && !axis.is_reduced) shape[*axis.inputs[input]] = 1;
  }
  return static_cast<double>(shape.count());
}

template <class T>
double worst_of(const Tensor& result, const Tensor& expected, const Tensor& bound, double terms) {
  const T* const results = result.data_as<const T>();
  const T* const expectations = expected.data_as<const T>();
  const T* const bounds = bound.data_as<const T>();
  double worst = 0;
  for (Index i = 0, count = result.count(); i < count; ++i) {
    const std::complex<long double> got = results[i];
    const std::complex<long double> wanted = expectations[i];
    const auto is_nan = [](std::complex<long double> value) {
      return std::isnan(value.real()) || std::isnan(value.imag());
    };
    if (got == wanted || (is_nan(got) && is_nan(wanted))) continue;
    const long double scale = std::max<long double>(std::abs(wanted), std::abs(bounds[i]));
    const long double unit = kEpsilon<T> * scale + std::numeric_limits<Real<T>>::denorm_min();
    const auto ratio = static_cast<double>(std::abs(got - wanted) / (std::sqrt(terms) * unit));
    worst = std::isnan(ratio) ? HUGE_VAL : std::max(worst, ratio);
  }
  return worst;
}

}  // namespace

Tensor magnitudes_of(Context& ctx, const ConstView& values) {
  Tensor magnitudes = packed_copy(ctx, values);
  if (!is_floating(values.dtype())) return magnitudes;
  with_floating_type(values.dtype(), [&]<class T>(T) {
    for (T& value : std::span(magnitudes.data_as<T>(), values.count())) value = std::abs(value);
  });
  return magnitudes;
}

double worst_difference(const Solution& solution) {
  Context ctx({.threads = 1, .instruction_set = supported_instruction_sets().back()});
  const std::vector<Tensor> expected = recompute(ctx, solution, solution.options, packed_copy);
  const double terms = std::max(terms_of(solution), 1.0);
  std::vector<Tensor> bounds = expected;
  if (terms > 1 || solution.op.accumulates_with) {
    Options positive = solution.options;
    for (OptionValue& value : positive.values) {
      if (auto* const scalar = std::get_if<std::complex<double>>(&value))
        *scalar = std::abs(*scalar);
    }
    bounds = recompute(ctx, solution, positive, magnitudes_of);
  }
  double worst = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const Tensor result = packed_copy(ctx, solution.outputs[i]);
    if (is_floating(result.dtype())) {
      worst = std::max(worst, with_floating_type(result.dtype(), [&]<class T>(T) {
                         return worst_of<T>(result, expected[i], bounds[i], terms);
                       }));
    } else if (std::memcmp(result.const_view().data(), expected[i].const_view().data(),
                           result.count() * size_of(result.dtype())) != 0) {
      worst = HUGE_VAL;
    }
  }
  return worst;
}

}  // namespace shoal::cli
