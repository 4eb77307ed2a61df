// Races shoal's native kernels and its vendor route against cuBLAS, cuSOLVER and a device copy.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <exception>
#include <vector>

#include "benchmarks/check.hpp"
#include "benchmarks/gpu/vendor_routes.hpp"
#include "benchmarks/operands.hpp"
#include "benchmarks/shoal_route.hpp"
#include "benchmarks/table.hpp"

namespace race {
namespace {

constexpr std::array kAlgorithms{shoal::Algorithm::native, shoal::Algorithm::vendor};
constexpr int kNoGpu = 77;

/// Everything runs on the stream of one context.
template <class T>
class GpuRace {
 public:
  GpuRace(shoal::Context& ctx, const Libraries& libraries, const Settings& settings)
      : ctx_(ctx),
        libraries_(libraries),
        settings_(settings),
        host_(cpu_, settings),
        device_(ctx, host_) {}

  /// A row for each of kAlgorithms, with the same peers.
  std::array<Row, 2> run(const Problem& problem) {
    const Batch<T> batch = device_.batch(problem);
    Row row;
    row.n = problem.n;
    row.copy = time_copy(batch);
    VendorRoutes<T> routes(ctx_, libraries_, batch);
    for (const Contestant<T>& peer : routes.contestants()) {
      row.peers.push_back({.name = peer.name, .outcome = Outcome::absent});
      if (peer.run)
        row.peers.back() = contend(peer.name, batch, Order::column, [&] { peer.run(batch); });
    }
    const shoal::Tensor status(ctx_, shoal::DType::int32, shoal::Shape{batch.count});
    std::array rows{row, row};
    for (std::size_t i = 0; i < rows.size(); ++i) {
      shoal::Context own(
          {.device = ctx_.device(), .stream = ctx_.stream(), .algorithm = kAlgorithms[i]});
      rows[i].shoal = contend("shoal", batch, settings_.order, [&] {
        run_shoal(own, batch, settings_.order, status.data_as<std::int32_t>());
      });
    }
    return rows;
  }

 private:
  /// Seconds for each of `calls` calls, queued back to back.
  template <class Work>
  double time(int calls, const Work& work) {
    ctx_.synchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) work();
    ctx_.synchronize();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  }

  template <class Work>
  double best_nanoseconds(const Batch<T>& batch, const Work& work) {
    time(1, work);  // Loads code and allocates.
    double best = time(1, work);
    // A sample is long enough to hide the wait that ends it.
    const int calls = static_cast<int>(std::clamp(2e-3 / best, 1.0, 20.0));
    for (int repeat = 0; repeat < settings_.repeats; ++repeat)
      best = std::min(best, time(calls, work));
    return best * 1e9 / static_cast<double>(batch.count);
  }

  /// Scaled to the bytes that the operation reads and writes.
  Result time_copy(const Batch<T>& batch) {
    const shoal::Shape shape{batch.count * batch.a_size()};
    const double nanoseconds = best_nanoseconds(batch, [&] {
      shoal::copy(ctx_, shoal::view(batch.a, shape, ctx_.device()),
                  shoal::view(batch.x, shape, ctx_.device()));
    });
    const auto moved = static_cast<double>(batch.a_size() + batch.b_size() + batch.x_size());
    return {.name = "copy",
            .nanoseconds = nanoseconds * moved / static_cast<double>(2 * batch.a_size())};
  }

  template <class Work>
  Result contend(const std::string& name, const Batch<T>& batch, Order order, const Work& work) {
    const shoal::Shape shape{batch.count * batch.x_size()};
    const shoal::View x = shoal::view(batch.x, shape, ctx_.device());
    shoal::fill(ctx_, x, 0.0);  // Nobody else's answer stays there.
    Result result{.name = name, .nanoseconds = best_nanoseconds(batch, work)};
    const Batch<T> on_host = host_.batch(batch);
    shoal::copy(ctx_, x, shoal::view(on_host.x, shape));
    if (!is_right(on_host, order, Kind::ordinary, kMostChecked)) result.outcome = Outcome::wrong;
    return result;
  }

  /// A CPU takes far longer to check a result than a GPU to find it.
  static constexpr std::int64_t kMostChecked = 400;

  shoal::Context cpu_;
  shoal::Context& ctx_;
  const Libraries& libraries_;
  const Settings& settings_;
  Operands<T> host_;
  Operands<T> device_;
};

/// Returns whether all of shoal's results were right.
template <class T>
bool print_tables(shoal::Context& ctx, const Libraries& libraries, const Settings& settings) {
  GpuRace<T> race(ctx, libraries, settings);
  bool right = true;
  for (const Operation operation : settings.operations) {
    std::vector<std::array<Row, 2>> rows;
    rows.reserve(settings.sizes.size());
    for (const int n : settings.sizes) rows.push_back(race.run(problem_of(settings, operation, n)));
    for (std::size_t i = 0; i < kAlgorithms.size(); ++i) {
      Table table(fmt::format("{}, {}", title_of(settings, operation, shoal::kDTypeOf<T>),
                              shoal::name_of(kAlgorithms[i])));
      for (const auto& pair : rows) {
        table.add(pair[i]);
        right &= pair[i].shoal.outcome == Outcome::finished;
      }
      table.print_summary();
    }
  }
  return right;
}

int run(const Settings& settings) {
  const shoal::Gpus gpus = shoal::find_gpus();
  if (gpus.found.empty()) {
    fmt::print("There is no GPU to time: {}\n", gpus.why_none);
    return kNoGpu;
  }
  shoal::Context ctx({.device = shoal::Device::cuda(), .own_stream = true});
  const Libraries libraries(ctx);
  fmt::print("- {}, cuBLAS {}.{}, {} layout\n", gpus.found.at(ctx.device().index).name,
             CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, name_of(settings.order));
  fmt::print(
      "\nTimes are ns per matrix: the best of {} runs on {} MiB. A ratio above 1 means that shoal "
      "is faster.\n",
      settings.repeats, settings.mebibytes);
  const bool right = for_each_dtype(
      settings, [&]<class T>(T) { return print_tables<T>(ctx, libraries, settings); });
  return right ? 0 : 1;
}

}  // namespace
}  // namespace race

int main(int argc, char** argv) {
  try {
    return race::run(race::parse_settings(argc, argv, shoal::DeviceKind::cuda));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "shoal_gpu_race: %s\n", error.what());
    return 3;
  }
}
