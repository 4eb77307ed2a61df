#include "shoal/lstsq.hpp"

#include <array>

#include "solvers/spectral/task.hpp"

namespace shoal {
namespace {

constexpr OperandSpec kRank{.name = "rank", .axes = "", .dtype = DType::int32};
constexpr OperandSpec kValues{.name = "s", .axes = "r", .is_real = true};
constexpr std::array<OperandSpec, 2> kInputs{{{"a", "mn"}, {"b", "mk"}}};
constexpr std::array<OperandSpec, 4> kOutputs{
    {{"x", "nk"}, {.name = "residuals", .axes = "k", .is_real = true}, kRank, kValues}};
constexpr std::array<OperandSpec, 2> kVectorInputs{{{"a", "mn"}, {"b", "m"}}};
constexpr std::array<OperandSpec, 4> kVectorOutputs{
    {{"x", "n"}, {.name = "residuals", .axes = "", .is_real = true}, kRank, kValues}};
constexpr std::array<OptionSpec, 1> kOptions{
    {{"rcond", "Drop singular values up to this times the largest (default: max(m, n) epsilon)",
      std::monostate()}}};

}  // namespace

const Op& lstsq_op() {
  static const Op op = spectral::describe_op(
      "lstsq", "Least squares for a x = b, where b is a matrix", kInputs, kOutputs, kOptions);
  return op;
}

const Op& lstsq_vector_op() {
  static const Op op =
      spectral::describe_op("lstsq_vector", "Least squares for a x = b, where b is a vector",
                            kVectorInputs, kVectorOutputs, kOptions);
  return op;
}

Options to_options(const LstsqOptions& options) {
  OptionValue rcond = std::monostate();
  if (options.rcond) rcond = std::complex<double>(*options.rcond);
  return {{rcond}, options.status};
}

void lstsq(Context& ctx, const ConstView& a, const ConstView& b, const View& x,
           const View& residuals, const View& rank, const View& s, const LstsqOptions& options) {
  shoal::apply(ctx, lstsq_op(), std::array{a, b}, std::array{x, residuals, rank, s},
               to_options(options));
}

LstsqResult<Tensor> lstsq(Context& ctx, const ConstView& a, const ConstView& b,
                          const LstsqOptions& options) {
  const std::vector<Tensor> outputs =
      shoal::apply(ctx, lstsq_op(), std::array{a, b}, to_options(options));
  return {outputs[0], outputs[1], outputs[2], outputs[3]};
}

void lstsq_vector(Context& ctx, const ConstView& a, const ConstView& b, const View& x,
                  const View& residuals, const View& rank, const View& s,
                  const LstsqOptions& options) {
  shoal::apply(ctx, lstsq_vector_op(), std::array{a, b}, std::array{x, residuals, rank, s},
               to_options(options));
}

LstsqResult<Tensor> lstsq_vector(Context& ctx, const ConstView& a, const ConstView& b,
                                 const LstsqOptions& options) {
  const std::vector<Tensor> outputs =
      shoal::apply(ctx, lstsq_vector_op(), std::array{a, b}, to_options(options));
  return {outputs[0], outputs[1], outputs[2], outputs[3]};
}

}  // namespace shoal
