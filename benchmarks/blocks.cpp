// Times blocks of mixed sizes, in random order, against the same blocks as one uniform batch for
// each size. Both are float64, on one thread, and 128 MiB in all.

#include "shoal/blocks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <random>
#include <vector>

#include "shoal/random.hpp"

namespace {

using Index = std::int64_t;

/// The best of three, in milliseconds.
template <class Work>
double time_of(const Work& work) {
  std::array<double, 3> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    work();
    time =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  return std::ranges::min(times);
}

void race(shoal::Context& ctx, Index least, Index most) {
  std::mt19937 generator(1);
  std::vector<Index> sizes;
  std::map<Index, Index> counts;
  for (Index elements = 0; elements < Index{1} << 24; elements += sizes.back() * sizes.back()) {
    ++counts[sizes.emplace_back(std::uniform_int_distribution(least, most)(generator))];
  }
  const shoal::BlockPlan plan(ctx, sizes);
  // Arrays for operands of 0, 1 and 2 core axes.
  const auto arrays = [&](std::uint64_t seed) {
    const shoal::Tensor status(ctx, shoal::DType::int32, {plan.count()});
    std::array all{status, shoal::Tensor(ctx, shoal::DType::float64, {plan.vector_elements()}),
                   shoal::Tensor(ctx, shoal::DType::float64, {plan.matrix_elements()})};
    for (const int rank : {1, 2})
      shoal::random_uniform(ctx, all[rank].view().reshape({-1, 1, 1}), {.seed = seed});
    return all;
  };
  const std::array given = arrays(0);
  const std::array written = arrays(1);

  fmt::print("| {} to {} |", least, most);
  for (const shoal::Op* op :
       {&shoal::inverse_op(), &shoal::solve_vector_op(), &shoal::matvec_op()}) {
    // `part(array, core axes)` gives the operand.
    const auto call = [&](const auto& part, const auto&... blocks) {
      std::vector<shoal::ConstView> inputs;
      for (const auto& input : op->inputs)
        inputs.emplace_back(part(given[input.axes.size()], input.axes.size()));
      const std::size_t rank = op->outputs[0].axes.size();
      const shoal::View output = part(written[rank], rank);
      shoal::Options options = shoal::default_options(*op);
      if (op->reports_status) options.status = part(written[0], 0);
      shoal::apply(ctx, blocks..., *op, inputs, {&output, 1}, options);
    };
    const double mixed = time_of(
        [&] { call([](const shoal::Tensor& array, std::size_t) { return array.view(); }, plan); });
    const double uniform = time_of([&] {
      std::array<Index, 3> first{};
      for (const auto& [n, count] : counts) {
        const std::array<Index, 3> length{count, count * n, count * n * n};
        call([&](const shoal::Tensor& array, std::size_t rank) {
          return array.view()
              .slice(0, first[rank], first[rank] + length[rank])
              .reshape(shoal::Shape{count, n, n}.axes(0, static_cast<int>(rank) + 1));
        });
        for (std::size_t rank = 0; rank < first.size(); ++rank) first[rank] += length[rank];
      }
    });
    fmt::print(" {:.1f} ms, {:.0f}% |", mixed, 100 * uniform / mixed);
  }
  fmt::print("\n");
}

}  // namespace

int main() {
  shoal::Context ctx({.threads = 1});
  fmt::print("| Sizes | inverse | solve_vector | matvec |\n|---|---:|---:|---:|\n");
  for (const auto& [least, most] : {std::pair{2, 8}, {4, 32}, {10, 89}}) race(ctx, least, most);
}
