#include "shoal/qr.hpp"

#include <array>

#include "solvers/spectral/task.hpp"

namespace shoal {
namespace {

constexpr std::array<OperandSpec, 1> kInputs{{{"a", "mn"}}};
constexpr std::array<OperandSpec, 2> kOutputs{{{"q", "mr"}, {"r", "rn"}}};
constexpr std::array<std::string_view, 3> kModes{"reduced", "complete", "r"};
constexpr std::array<OptionSpec, 1> kOptions{
    {{"mode", "Whether q has min(m, n) columns, m, or none", choice_value(QrMode::reduced),
      kModes}}};

}  // namespace

const Op& qr_op() {
  static const Op op = spectral::describe_op(
      "qr", "Factor into orthonormal columns and an upper triangle", kInputs, kOutputs, kOptions);
  return op;
}

Options to_options(const QrOptions& options) {
  return {{choice_value(options.mode)}, options.status};
}

void qr(Context& ctx, const ConstView& a, const View& q, const View& r, const QrOptions& options) {
  shoal::apply(ctx, qr_op(), std::array{a}, std::array{q, r}, to_options(options));
}

QrResult<Tensor> qr(Context& ctx, const ConstView& a, const QrOptions& options) {
  const std::vector<Tensor> outputs =
      shoal::apply(ctx, qr_op(), std::array{a}, to_options(options));
  return {outputs[0], outputs[1]};
}

}  // namespace shoal
