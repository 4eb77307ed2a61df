#include "tests/spectral/support.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace shoal::test {
namespace {

using Entry = std::function<Scalar(Index, Index)>;

Array tabulate(Size size, const Entry& entry) {
  Array a({size.m, size.n});
  for (Index i = 0; i < size.m; ++i) {
    for (Index j = 0; j < size.n; ++j) a(i, j) = entry(i, j);
  }
  return a;
}

Array from_lower(const Array& a) {
  return tabulate({a.rows(), a.columns()}, [&](Index i, Index j) {
    return i == j ? a(i, i).real() : i > j ? a(i, j) : std::conj(a(j, i));
  });
}

void reflect_rows(Array& a, const Array& v) {
  const Array sums = multiply(adjoint(v), a);
  const Scalar factor = 2.0 / multiply(adjoint(v), v)(0, 0);
  for (Index i = 0; i < a.rows(); ++i) {
    for (Index j = 0; j < a.columns(); ++j) a(i, j) -= factor * v(i, 0) * sums(0, j);
  }
}

}  // namespace

std::ostream& operator<<(std::ostream& out, Size size) { return out << size.m << " by " << size.n; }

Results DecompositionTest::call(const Op& op, const std::vector<Array>& inputs, Options options,
                                Arrangement arrangement) {
  const auto place = [&](DType type, const Shape& shape, Operand::Role role) {
    return Operand(ctx(), type, arrange(arrangement, shape, shape.rank() - 1), role);
  };
  std::vector<Operand> given;
  std::vector<ConstView> input_views;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Shape shape = inputs[i].shape().axes(0, 1 + static_cast<int>(op.inputs[i].axes.size()));
    given.push_back(place(dtype(), shape, Operand::Role::input));
    given.back().store(inputs[i].values());
    input_views.emplace_back(given.back().view());
  }
  const Geometry geometry = describe(op, input_views, options);
  std::vector<Operand> outputs;
  std::vector<View> output_views;
  for (int i = 0; i < geometry.output_dtypes.size(); ++i) {
    outputs.push_back(
        place(geometry.output_dtypes[i], geometry.output_shape(i), Operand::Role::output));
    output_views.push_back(outputs.back().view());
  }
  const Operand status = place(DType::int32, geometry.batch, Operand::Role::output);
  options.status = status.view();
  // Against a fence, since LAPACK may stray from what it is given.
  const std::size_t bytes = workspace_size(ctx(), op, input_views, output_views, options);
  const Tensor workspace = fenced_bytes(ctx(), static_cast<Index>(bytes));
  ctx().set_workspace({static_cast<std::byte*>(workspace.view().data()), bytes});
  shoal::apply(ctx(), op, input_views, output_views, options);
  ctx().set_workspace({});

  Results results;
  for (const Operand& input : given) EXPECT_TRUE(input.is_unchanged());
  for (const Operand& output : outputs) {
    EXPECT_TRUE(output.gaps_are_unchanged());
    Shape shape = output.view().shape();
    while (shape.rank() < 3) shape.push_back(1);
    results.outputs.emplace_back(shape).values() = output.load();
  }
  for (const Scalar code : status.load()) results.statuses.push_back(static_cast<int>(code.real()));
  return results;
}

Array DecompositionTest::with_spectrum(Size size, const std::vector<double>& values,
                                       bool hermitian) {
  Array a = tabulate(size, [&](Index i, Index j) { return i == j ? values[i] : 0; });
  for (int turn = 0; turn < 3; ++turn) {
    const Array v = random().uniform({size.m, 1});
    reflect_rows(a, v);
    a = adjoint(a);
    reflect_rows(a, hermitian ? v : random().uniform({size.n, 1}));
    a = adjoint(a);
  }
  return hermitian ? from_lower(a) : a;
}

Array DecompositionTest::easy_matrices(Index count, Size size) {
  Array a = random().uniform({count, size.m, size.n});
  for (Index i = 0; size.m == size.n && i < count; ++i) a.set_matrix(i, from_lower(a.matrix(i)));
  return a.rounded(dtype());
}

Array DecompositionTest::hard_matrices(Size size, bool hermitian) {
  const double eps = epsilon(dtype());
  const Index order = std::min(size.m, size.n);
  const double tiny = smallest(dtype());
  const auto along = [](Index i, Index count) {
    return static_cast<double>(i) / static_cast<double>(std::max<Index>(count - 1, 1));
  };
  std::vector<Array> all;
  const auto add = [&](const Entry& entry) { all.push_back(tabulate(size, entry)); };
  const auto add_spectrum = [&](const std::function<double(Index)>& value) {
    std::vector<double> values(order);
    for (Index i = 0; i < order; ++i) values[i] = value(i);
    all.push_back(with_spectrum(size, values, hermitian));
  };
  const auto add_graded = [&](double range, bool down, bool across) {
    add([&](Index i, Index j) {
      return random().scalar() * std::pow(range, (down ? along(i, size.m) - 0.5 : 0) +
                                                     (across ? along(j, size.n) - 0.5 : 0));
    });
  };
  for (const double scale : {1.0, tiny / eps, 0x1p-12 / tiny}) {
    add([&](Index, Index) { return scale * random().scalar(); });
  }
  add_spectrum([&](Index i) { return std::pow(eps, along(i, order)); });
  add_spectrum([&](Index i) { return 1 + 3 * eps * static_cast<double>(i); });
  add_spectrum([](Index) { return 2; });
  add_spectrum([&](Index i) { return i % 2 == 0 ? 1 : -1; });
  add_spectrum([&](Index i) { return i == 0 ? 1 : eps; });
  add_spectrum([&](Index i) { return 2 * i < order ? 1 + along(i, order) : 0; });
  for (const double range : {eps, 1 / eps, std::sqrt(tiny), 1 / std::sqrt(tiny)}) {
    add_graded(range, true, true);
  }
  add_graded(tiny, true, false);
  add_graded(tiny, false, true);
  add([](Index, Index) { return 0; });
  add([](Index, Index) { return 1; });
  add([&](Index i, Index j) { return i == j ? random().scalar() : 0; });
  // Wilkinson's matrix, whose values come in close pairs.
  add([&](Index i, Index j) { return i == j ? std::abs(i - order / 2) : std::abs(i - j) == 1; });
  // Tridiagonal and bidiagonal matrices with zeros on the diagonal.
  add([](Index i, Index j) { return std::abs(i - j) == 1; });
  add([](Index i, Index j) { return (i == j && i % 3 != 1) || j == i + 1; });
  add([&](Index, Index) { return random().integer(0, 4) == 0 ? random().sign() : 0; });
  // Entries of any size at all.
  add([&](Index, Index) { return random().sign() * std::pow(tiny, random().scalar().real() / 2); });

  const bool is_slow = size.m * size.n > (is_simulated() ? 64 : 400);
  const std::size_t step = size.m * size.n > 4000 ? 8 : is_slow ? 4 : 1;
  std::vector<Array> chosen;
  for (auto i = (static_cast<std::size_t>(dtype()) + size.m) % step; i < all.size(); i += step) {
    chosen.push_back(hermitian ? from_lower(all[i]) : all[i]);
  }
  return stack(chosen).rounded(dtype());
}

bool DecompositionTest::is_own_kernel() {
  return !tests_cuda() || GetParam().context.algorithm == Algorithm::native;
}

Array adjoint(const Array& a) {
  return tabulate({a.columns(), a.rows()}, [&](Index i, Index j) { return std::conj(a(j, i)); });
}

Array times_diagonal(const Array& a, const Array& column) {
  return tabulate({a.rows(), column.rows()},
                  [&](Index i, Index j) { return a(i, j) * column(j, 0); });
}

Array top_rows(const Array& a, Index count) {
  return tabulate({count, a.columns()}, [&](Index i, Index j) { return a(i, j); });
}

double distance(const Array& a, const Array& b) {
  EXPECT_EQ(a.shape(), b.shape());
  double largest = 0;
  for (Index j = 0; j < a.columns() && !std::isnan(largest); ++j) {
    double sum = 0;
    for (Index i = 0; i < a.rows(); ++i) sum += std::abs(a(i, j) - b(i, j));
    largest = std::max(sum, largest);
  }
  return largest;
}

double norm(const Array& a) { return distance(a, Array(a.shape())); }

double residual_ratio(const Array& a, const Array& rebuilt, DType dtype) {
  const double error = distance(a, rebuilt);
  const auto longest = static_cast<double>(std::max(a.rows(), a.columns()));
  return error == 0 ? 0 : error / norm(a) / (longest * epsilon(dtype));
}

double orthogonality_ratio(const Array& q, DType dtype) {
  const double error = distance(multiply(adjoint(q), q), identity(q.columns()));
  return error == 0 ? 0 : error / (static_cast<double>(q.rows()) * epsilon(dtype));
}

}  // namespace shoal::test
