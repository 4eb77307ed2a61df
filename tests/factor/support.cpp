#include "tests/factor/support.hpp"

#include <algorithm>
#include <cmath>

namespace shoal::test {
namespace {

Array array_of(const Operand& operand, const Shape& batch) {
  Shape shape = operand.view().shape();
  while (shape.rank() < batch.rank() + 2) shape.push_back(1);
  Array array(shape);
  array.values() = operand.load();
  return array;
}

}  // namespace

std::vector<Index> FactorTest::sizes() {
  std::vector<Index> all{1, 2, 3, 4, 5, 8, 9, 13, 16, 22, 32, 33, 54, 73};
  if (large_size() > kLargestOwnFactor || (tests_cuda() && !is_simulated()))
    all.push_back(large_size());
  return share_of(all);
}

Results FactorTest::call(const Op& op, const std::vector<Array>& inputs, Options options,
                         Arrangement arrangement, bool in_place) {
  std::vector<Operand> given;
  std::vector<ConstView> views;
  given.reserve(inputs.size());
  views.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto core = static_cast<int>(op.inputs[i].axes.size());
    const Shape shape = inputs[i].shape().axes(0, inputs[i].batch().rank() + core);
    Operand& operand = given.emplace_back(ctx(), op.inputs[i].dtype.value_or(dtype()),
                                          arrange(arrangement, shape, core), Operand::Role::input);
    operand.store(inputs[i].values());
    views.emplace_back(operand.view());
  }
  const Geometry geometry = describe(op, views, options);
  const int replaced = in_place ? op.outputs[0].in_place_of.value_or(-1) : -1;
  std::vector<Operand> written;
  std::vector<View> outputs;
  for (int i = 0; i < std::ssize(op.outputs); ++i) {
    if (i == 0 && replaced >= 0) {
      written.push_back(given[replaced]);
    } else {
      written.emplace_back(
          ctx(), geometry.output_dtypes[i],
          arrange(arrangement, geometry.output_shape(i), geometry.output_cores[i].rank()),
          Operand::Role::output);
    }
    outputs.push_back(written.back().view());
  }
  const Operand status(ctx(), DType::int32, Layout(geometry.batch), Operand::Role::output);
  options.status = status.view();
  shoal::apply(ctx(), op, views, outputs, options);

  for (int i = 0; i < std::ssize(given); ++i) EXPECT_TRUE(i == replaced || given[i].is_unchanged());
  Results results;
  for (const Operand& output : written) {
    EXPECT_TRUE(output.gaps_are_unchanged());
    results.outputs.push_back(array_of(output, geometry.batch));
  }
  for (const Scalar code : status.load()) results.statuses.push_back(static_cast<int>(code.real()));
  return results;
}

bool FactorTest::promises_bits(Index n) {
  return tests_cuda() ? GetParam().context.algorithm == Algorithm::native && n <= 64
                      : n <= kLargestOwnFactor;
}

void FactorTest::expect_independent_of_layout(const Op& op, const std::vector<Array>& inputs,
                                              const Options& options) {
  const Index n = inputs[0].rows();
  SCOPED_TRACE(testing::Message() << op.name << ", n = " << n);
  const Results expected = call(op, inputs, options);
  const auto expect_alike = [&](const Array& actual, const Array& wanted) {
    if (promises_bits(n)) {
      EXPECT_TRUE(same_bits(actual, wanted));
      return;
    }
    for (Index i = 0; i < wanted.count(); ++i) {
      if (is_all_nan(wanted.matrix(i)) && is_all_nan(actual.matrix(i))) continue;
      if (same_bits(actual.matrix(i), wanted.matrix(i))) continue;
      // The inputs' condition numbers are about 10.
      EXPECT_LT(factor_ratio(wanted.matrix(i), actual.matrix(i), dtype()), 10 * n * kRatioLimit);
    }
  };
  bool in_place = false;
  for (const Arrangement arrangement : share_of(kArrangements)) {
    SCOPED_TRACE(arrangement);
    const Results results = call(op, inputs, options, arrangement, in_place = !in_place);
    EXPECT_EQ(results.statuses, expected.statuses);
    for (std::size_t i = 0; i < results.outputs.size(); ++i) expect_alike(results[i], expected[i]);
  }
  const Index last = inputs[0].count() - 1;
  std::vector<Array> alone = inputs;
  for (Array& input : alone) input = input.matrix(last);
  expect_alike(call(op, alone, options)[0], expected[0].matrix(last));
}

Array adjoint(const Array& a) {
  Array result = a.transposed();
  for (Scalar& value : result.values()) value = std::conj(value);
  return result;
}

Array embedded(const Array& corner, Index n, Scalar diagonal) {
  Array result = identity(std::max(n, corner.rows())).scaled(diagonal);
  for (Index i = 0; i < corner.rows(); ++i) {
    for (Index j = 0; j < corner.columns(); ++j) result(i, j) = corner(i, j);
  }
  return result;
}

double norm_of(const Array& a) {
  double largest = 0;
  for (Index j = 0; j < a.columns() && !std::isnan(largest); ++j) {
    double sum = 0;
    for (Index i = 0; i < a.rows(); ++i) sum += std::abs(a(i, j));
    largest = std::max(sum, largest);
  }
  return largest;
}

double factor_ratio(const Array& a, const Array& product, DType dtype) {
  Array difference = product;
  for (std::size_t i = 0; i < a.values().size(); ++i) difference.values()[i] -= a.values()[i];
  const double error = norm_of(difference);
  return error == 0 ? 0 : error / norm_of(a) / (static_cast<double>(a.rows()) * epsilon(dtype) / 2);
}

bool is_all_nan(const Array& a) {
  return std::ranges::all_of(a.values(), [](Scalar value) { return std::isnan(value.real()); });
}

}  // namespace shoal::test
