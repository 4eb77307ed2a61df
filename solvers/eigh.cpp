#include "shoal/eigh.hpp"

#include <array>

#include "solvers/spectral/task.hpp"

namespace shoal {
namespace {

constexpr std::array<OperandSpec, 1> kInputs{{{"a", "nn"}}};
constexpr std::array<OperandSpec, 2> kOutputs{
    {{.name = "values", .axes = "n", .is_real = true}, {"vectors", "nn", 0}}};
constexpr std::array<OptionSpec, 1> kOptions{
    {{"upper", "Read the upper triangle, and not the lower", false}}};

}  // namespace

const Op& eigh_op() {
  static const Op op = spectral::describe_op(
      "eigh", "Eigenvalues and eigenvectors of Hermitian matrices", kInputs, kOutputs, kOptions);
  return op;
}

const Op& eigvalsh_op() {
  static const Op op = spectral::describe_op("eigvalsh", "Eigenvalues of Hermitian matrices",
                                             kInputs, std::span(kOutputs).first(1), kOptions);
  return op;
}

Options to_options(const EighOptions& options) {
  return {{OptionValue(options.upper)}, options.status};
}

void eigh(Context& ctx, const ConstView& a, const View& values, const View& vectors,
          const EighOptions& options) {
  shoal::apply(ctx, eigh_op(), std::array{a}, std::array{values, vectors}, to_options(options));
}

EighResult<Tensor> eigh(Context& ctx, const ConstView& a, const EighOptions& options) {
  const std::vector<Tensor> outputs =
      shoal::apply(ctx, eigh_op(), std::array{a}, to_options(options));
  return {outputs[0], outputs[1]};
}

void eigvalsh(Context& ctx, const ConstView& a, const View& values, const EighOptions& options) {
  shoal::apply(ctx, eigvalsh_op(), std::array{a}, std::array{values}, to_options(options));
}

Tensor eigvalsh(Context& ctx, const ConstView& a, const EighOptions& options) {
  return shoal::apply(ctx, eigvalsh_op(), std::array{a}, to_options(options)).front();
}

}  // namespace shoal
