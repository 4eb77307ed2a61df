// Times blocks of mixed sizes, in random order, against the same blocks as one uniform batch for
// each size. Both are 128 MiB in all, on one thread: shoal_blocks [DTYPE [column]].

#include "shoal/blocks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <map>
#include <random>
#include <string_view>
#include <vector>

#include "shoal/random.hpp"

namespace {

using Index = std::int64_t;

/// The best of five turns each, in milliseconds.
std::array<double, 2> times_of(const std::array<std::function<void()>, 2>& works) {
  std::array<double, 2> best{};
  for (int turn = 0; turn < 10; ++turn) {
    const auto start = std::chrono::steady_clock::now();
    works[turn % 2]();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    best[turn % 2] = turn < 2 ? time.count() : std::min(best[turn % 2], time.count());
  }
  return best;
}

void race(shoal::Context& ctx, shoal::DType dtype, bool by_columns, Index least, Index most) {
  std::mt19937 generator(1);
  std::vector<Index> sizes;
  std::map<Index, Index> counts;
  const Index enough = (Index{1} << 27) / static_cast<Index>(shoal::size_of(dtype));
  for (Index elements = 0; elements < enough; elements += sizes.back() * sizes.back()) {
    ++counts[sizes.emplace_back(std::uniform_int_distribution(least, most)(generator))];
  }
  const shoal::BlockPlan plan(
      ctx, sizes, by_columns ? shoal::MatrixOrder::column_major : shoal::MatrixOrder::row_major);
  // Arrays for operands of 0, 1 and 2 core axes.
  const auto arrays = [&](std::uint64_t seed) {
    const shoal::Tensor status(ctx, shoal::DType::int32, {plan.count()});
    std::array all{status, shoal::Tensor(ctx, dtype, {plan.vector_elements()}),
                   shoal::Tensor(ctx, dtype, {plan.matrix_elements()})};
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
    const auto all_at_once = [&] {
      call([](const shoal::Tensor& array, std::size_t) { return array.view(); }, plan);
    };
    const auto size_by_size = [&] {
      std::array<Index, 3> first{};
      for (const auto& [n, count] : counts) {
        const std::array<Index, 3> length{count, count * n, count * n * n};
        call([&](const shoal::Tensor& array, std::size_t rank) {
          const shoal::View rows =
              array.view()
                  .slice(0, first[rank], first[rank] + length[rank])
                  .reshape(shoal::Shape{count, n, n}.axes(0, static_cast<int>(rank) + 1));
          return by_columns && rank == 2 ? rows.permute({0, 2, 1}) : rows;
        });
        for (std::size_t rank = 0; rank < first.size(); ++rank) first[rank] += length[rank];
      }
    };
    const auto [mixed, uniform] = times_of({all_at_once, size_by_size});
    fmt::print(" {:.1f} ms, {:.0f}% |", mixed, 100 * uniform / mixed);
  }
  fmt::print("\n");
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view name = argc > 1 ? argv[1] : "float64";
  const auto* const dtype = std::ranges::find_if(
      shoal::kFloatingDTypes, [&](shoal::DType type) { return shoal::name_of(type) == name; });
  const bool by_columns = argc > 2 && std::string_view(argv[2]) == "column";
  if (dtype == shoal::kFloatingDTypes.end() || argc > (by_columns ? 3 : 2)) {
    fmt::print(stderr, "usage: shoal_blocks [float32|float64|complex64|complex128 [column]]\n");
    return 2;
  }
  shoal::Context ctx({.threads = 1});
  fmt::print("| Sizes | inverse | solve_vector | matvec |\n|---|---:|---:|---:|\n");
  for (const auto& [least, most] : {std::pair{2, 8}, {4, 32}, {10, 89}})
    race(ctx, *dtype, by_columns, least, most);
}
