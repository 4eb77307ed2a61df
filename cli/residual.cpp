#include "cli/residual.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "src/fail.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {
namespace {

/// An operand, broadcast over the batch.
class Matrices {
 public:
  /// Vectors become columns.
  Matrices(const ConstView& view, int core_rank, const Shape& batch)
      : view_(view),
        batch_(batch),
        lead_(view.rank() - core_rank),
        rows_(view.shape()[lead_]),
        columns_(core_rank == 2 ? view.shape()[lead_ + 1] : 1),
        column_stride_(core_rank == 2 ? view.strides()[lead_ + 1] : 0) {}

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index columns() const { return columns_; }

  /// Copies the matrix at a row-major position of the batch, row by row.
  template <class T, class Wide>
  void load(Index position, std::vector<Wide>& matrix) const {
    const T* first = view_.data_as<T>() + offset_in_batch(view_, lead_, batch_, position);
    matrix.resize(static_cast<std::size_t>(rows_ * columns_));
    for (Index i = 0; i < rows_; ++i, first += view_.strides()[lead_]) {
      for (Index j = 0; j < columns_; ++j) matrix[i * columns_ + j] = first[j * column_stride_];
    }
  }

  static Index offset_in_batch(const ConstView& view, int lead, const Shape& batch,
                               Index position) {
    Index offset = 0;
    for (int own = lead - 1, axis = batch.rank() - 1; own >= 0; --own, --axis) {
      if (view.shape()[own] > 1) offset += position % batch[axis] * view.strides()[own];
      position /= batch[axis];
    }
    return offset;
  }

 private:
  ConstView view_;
  Shape batch_;
  int lead_;
  Index rows_;
  Index columns_;
  Index column_stride_;
};

/// left right = target, or the identity if there is no target.
struct Equation {
  Matrices left;
  Matrices right;
  std::optional<Matrices> target;
  /// Whether the result is the target, so that it takes on the factors' infinities and NaNs.
  bool is_product = false;
};

std::optional<Equation> equation_of(const Solution& solution, const Geometry& geometry) {
  const Op& op = solution.op;
  const auto input = [&](int i) {
    return Matrices(solution.inputs[i], geometry.input_core_ranks[i], geometry.batch);
  };
  const auto result = [&] {
    return Matrices(solution.outputs[0], geometry.output_cores[0].rank(), geometry.batch);
  };
  if (op.name == "inverse") return Equation{result(), input(0), std::nullopt};
  if (op.name == "solve" || op.name == "solve_vector")
    return Equation{input(0), result(), input(1)};
  if ((op.name == "matmul" || op.name == "matvec") &&
      solution.options.values == default_options(op).values) {
    return Equation{input(0), input(1), result(), true};
  }
  return std::nullopt;
}

/// The largest column sum. The order of std::max's arguments lets NaN through.
template <class Wide>
long double norm(const std::vector<Wide>& matrix, Index columns) {
  long double largest = 0;
  for (Index j = 0; j < columns && !std::isnan(largest); ++j) {
    long double sum = 0;
    for (Index at = j; at < std::ssize(matrix); at += columns) sum += std::abs(matrix[at]);
    largest = std::max(sum, largest);
  }
  return largest;
}

template <class Wide>
void subtract_product(const std::vector<Wide>& left, const std::vector<Wide>& right, Index inner,
                      Index columns, std::vector<Wide>& target) {
  for (Index i = 0; i * columns < std::ssize(target); ++i) {
    for (Index k = 0; k < inner; ++k) {
      const Wide factor = left[i * inner + k];
      for (Index j = 0; j < columns; ++j)
        target[i * columns + j] -= factor * right[k * columns + j];
    }
  }
}

template <class T>
class Judge {
 public:
  explicit Judge(const Equation& equation) : equation_(equation) {}

  double ratio(Index position) {
    const double ratio = ratio_in(position, narrow_);
    // Near the ends of double's range the check's own arithmetic can overflow.
    return ratio < kResidualLimit ? ratio : ratio_in(position, wide_);
  }

 private:
  template <class Part>
  struct Copies {
    using Wide = std::conditional_t<kIsComplex<T>, std::complex<Part>, Part>;
    std::vector<Wide> left;
    std::vector<Wide> right;
    std::vector<Wide> residual;
  };

  template <class Part>
  double ratio_in(Index position, Copies<Part>& copies) const {
    auto& [left, right, residual] = copies;
    const Index inner = equation_.left.columns();
    const Index columns = equation_.right.columns();
    equation_.left.load<T>(position, left);
    equation_.right.load<T>(position, right);
    if (equation_.target) {
      equation_.target->load<T>(position, residual);
    } else {
      residual.assign(left.size(), 0);
      for (Index i = 0; i < inner; ++i) residual[i * inner + i] = 1;
    }
    subtract_product(left, right, inner, columns, residual);
    const long double left_norm = norm(left, inner);
    const long double right_norm = norm(right, columns);
    if (equation_.is_product && !std::isfinite(left_norm + right_norm)) return 0;
    const long double error = norm(residual, columns);
    if (error == 0) return 0;
    // A result that underflows is off by up to the smallest number, however small it should be.
    const long double underflow = std::numeric_limits<Real<T>>::denorm_min() *
                                  (equation_.left.rows() + (equation_.is_product ? 0 : left_norm));
    const long double ratio = error / (inner * (kEpsilon<T> * left_norm * right_norm + underflow));
    return std::isnan(ratio) ? HUGE_VAL : static_cast<double>(ratio);
  }

  const Equation& equation_;
  Copies<double> narrow_;
  Copies<long double> wide_;
};

}  // namespace

double worst_residual(const Solution& solution) {
  const Geometry geometry = describe(solution.op, solution.inputs, solution.options);
  const std::optional<Equation> equation = equation_of(solution, geometry);
  if (!equation) return worst_difference(solution);
  const Shape& batch = geometry.batch;
  const std::optional<View>& status = solution.options.status;
  const auto has_failed = [&](Index position) {
    return status && status->data_as<std::int32_t>()[Matrices::offset_in_batch(
                         *status, batch.rank(), batch, position)] != Status::ok;
  };
  return with_floating_type(geometry.dtype, [&]<class T>(T) {
    Judge<T> judge(*equation);
    double worst = 0;
    for (Index position = 0, count = batch.count(); position < count; ++position) {
      if (!has_failed(position)) worst = std::max(worst, judge.ratio(position));
    }
    return worst;
  });
}

std::string residual_line(double residual) {
  return fmt::format("worst scaled residual: {:.3g} (must be under {})\n", residual,
                     kResidualLimit);
}

}  // namespace shoal::cli
