#include "cli/residual.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cli/equations.hpp"
#include "src/fail.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {
namespace {

/// An operand's matrix at a row-major position of the batch, over which it may be broadcast.
PlainMatrix matrix_at(const ConstView& view, int core_rank, const Shape& batch, Index position) {
  const int lead = view.rank() - core_rank;
  Index offset = 0;
  for (int own = lead - 1, axis = batch.rank() - 1; own >= 0; --own, --axis) {
    if (view.shape()[own] > 1) offset += position % batch[axis] * view.strides()[own];
    position /= batch[axis];
  }
  const auto extent = [&](int axis) { return axis < core_rank ? view.shape()[lead + axis] : 1; };
  const auto stride = [&](int axis) { return axis < core_rank ? view.strides()[lead + axis] : 0; };
  const auto load = [&]<class T>(T) {
    const T* const first = view.data_as<T>() + offset;
    return PlainMatrix(extent(0), extent(1),
                       [first, down = stride(0), across = stride(1)](Index i, Index j) {
                         return first[i * down + j * across];
                       });
  };
  return view.dtype() == DType::int32 ? load(std::int32_t{})
                                      : with_floating_type(view.dtype(), load);
}

}  // namespace

double worst_residual(const Solution& solution) {
  const Equation* const equation = equation_of(solution.op, solution.options);
  if (equation == nullptr) return worst_difference(solution);
  const Geometry geometry = describe(solution.op, solution.inputs, solution.options);
  const Shape& batch = geometry.batch;
  const std::optional<View>& status = solution.options.status;
  Item item = with_floating_type(geometry.dtype, [&]<class T>(T) {
    return Item{solution.op, solution.options, kEpsilon<T>,
                std::numeric_limits<Real<T>>::denorm_min()};
  });
  double worst = 0;
  for (Index position = 0, count = batch.count(); position < count; ++position) {
    if (status && matrix_at(*status, 0, batch, position)(0).real() != double{Status::ok}) continue;
    item.in.clear();
    item.out.clear();
    for (int i = 0; i < std::ssize(solution.inputs); ++i) {
      item.in.push_back(
          matrix_at(solution.inputs[i], geometry.input_core_ranks[i], batch, position));
    }
    for (int i = 0; i < std::ssize(solution.outputs); ++i) {
      item.out.push_back(
          matrix_at(solution.outputs[i], geometry.output_cores[i].rank(), batch, position));
    }
    const double residual = equation->residual(item);
    worst = std::isnan(residual) ? HUGE_VAL : std::max(worst, residual);
  }
  return worst;
}

std::string residual_line(double residual) {
  return fmt::format("worst scaled residual: {:.3g} (must be under {})\n", residual,
                     kResidualLimit);
}

}  // namespace shoal::cli
