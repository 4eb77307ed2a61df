#include "tests/distributed/support.hpp"

namespace shoal::test {
namespace {

class Decompositions : public DistributedTest {
 protected:
  /// Expects the results, and then the same from `write`, into outputs that are split otherwise.
  void expect_both_forms(const std::vector<Sharded>& results, const std::vector<Tensor>& expected,
                         const std::function<void(const std::vector<Sharded>&)>& write) {
    std::vector<Sharded> outputs;
    outputs.reserve(expected.size());
    for (const Tensor& whole : expected) {
      outputs.push_back(split(blank_like(whole, Order::row_major), whole.rank() - 1));
    }
    write(outputs);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      expect_result(results[i], expected[i]);
      expect_result(outputs[i], expected[i]);
    }
  }
};

TEST_F(Decompositions, GiveWhatOneProcessGives) {
  const Tensor square = random({9, 4, 4}, 1);
  const Tensor tall = random({9, 5, 3}, 2);
  const Sharded h = split(square, 0);
  const Sharded a = split(tall, 0);
  {
    const EighOptions upper{.upper = true};
    const auto [values, vectors] = eigh(h, upper);
    const auto one = eigh(ctx, square, upper);
    expect_both_forms({values, vectors}, {one.values, one.vectors},
                      [&](const auto& out) { eigh(h, out[0], out[1], upper); });
    expect_both_forms({eigvalsh(h)}, {eigvalsh(ctx, square)},
                      [&](const auto& out) { eigvalsh(h, out[0]); });
  }
  {
    const auto [q, r] = qr(a);
    const auto one = qr(ctx, tall);
    expect_both_forms({q, r}, {one.q, one.r}, [&](const auto& out) { qr(a, out[0], out[1]); });
  }
  const auto [u, s, vh] = svd(a);
  const auto one = svd(ctx, tall);
  expect_both_forms({u, s, vh}, {one.u, one.s, one.vh},
                    [&](const auto& out) { svd(a, out[0], out[1], out[2]); });
  expect_both_forms({svdvals(a)}, {svdvals(ctx, tall)},
                    [&](const auto& out) { svdvals(a, out[0]); });
}

TEST_F(Decompositions, LeastSquaresTakeASharedRightSide) {
  const Tensor tall = random({9, 5, 3}, 2);
  const Sharded a = split(tall, 0);
  const Tensor matrix = random({5, 2}, 3);
  const Sharded b = everywhere(matrix);
  const auto all = lstsq(a, b);
  const auto one = lstsq(ctx, tall, matrix);
  expect_both_forms({all.x, all.residuals, all.rank, all.s},
                    {one.x, one.residuals, one.rank, one.s},
                    [&](const auto& out) { lstsq(a, b, out[0], out[1], out[2], out[3]); });

  const Tensor vector = random({5}, 4);
  const Sharded v = everywhere(vector);
  const auto fits = lstsq_vector(a, v);
  const auto fit = lstsq_vector(ctx, tall, vector);
  expect_both_forms({fits.x, fits.residuals, fits.rank, fits.s},
                    {fit.x, fit.residuals, fit.rank, fit.s},
                    [&](const auto& out) { lstsq_vector(a, v, out[0], out[1], out[2], out[3]); });
}

}  // namespace
}  // namespace shoal::test
