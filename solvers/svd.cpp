#include "shoal/svd.hpp"

#include <array>

#include "solvers/spectral/task.hpp"

namespace shoal {
namespace {

constexpr std::array<OperandSpec, 1> kInputs{{{"a", "mn"}}};
constexpr std::array<OperandSpec, 3> kOutputs{
    {{"u", "mr"}, {.name = "s", .axes = "r", .is_real = true}, {"vh", "rn"}}};
// A choice, because a flag on a command line can only be turned on.
constexpr std::array<std::string_view, 2> kAnswers{"false", "true"};
constexpr std::array<OptionSpec, 1> kOptions{
    {{"full_matrices", "Whether u and vh are square, or else r is min(m, n)", choice_value(true),
      kAnswers}}};

}  // namespace

const Op& svd_op() {
  static const Op op =
      spectral::describe_op("svd", "Singular value decomposition", kInputs, kOutputs, kOptions);
  return op;
}

const Op& svdvals_op() {
  static const Op op = spectral::describe_op("svdvals", "Singular values", kInputs,
                                             std::span(kOutputs).subspan(1, 1), {});
  return op;
}

Options to_options(const SvdOptions& options) {
  return {{choice_value(options.full_matrices)}, options.status};
}

Options to_options(const SvdvalsOptions& options) { return {{}, options.status}; }

void svd(Context& ctx, const ConstView& a, const View& u, const View& s, const View& vh,
         const SvdOptions& options) {
  shoal::apply(ctx, svd_op(), std::array{a}, std::array{u, s, vh}, to_options(options));
}

SvdResult<Tensor> svd(Context& ctx, const ConstView& a, const SvdOptions& options) {
  const std::vector<Tensor> outputs =
      shoal::apply(ctx, svd_op(), std::array{a}, to_options(options));
  return {outputs[0], outputs[1], outputs[2]};
}

void svdvals(Context& ctx, const ConstView& a, const View& s, const SvdvalsOptions& options) {
  shoal::apply(ctx, svdvals_op(), std::array{a}, std::array{s}, to_options(options));
}

Tensor svdvals(Context& ctx, const ConstView& a, const SvdvalsOptions& options) {
  return shoal::apply(ctx, svdvals_op(), std::array{a}, to_options(options)).front();
}

}  // namespace shoal
