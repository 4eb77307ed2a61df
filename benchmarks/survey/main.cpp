// Times every op of the catalogue in every dtype, to find where shoal is slower than itself:
// through an interface, in a layout, at a size or on a larger batch. The races compare it with
// other libraries.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "benchmarks/survey/interfaces.hpp"
#include "benchmarks/survey/ranking.hpp"
#include "cli/residual.hpp"
#include "shoal/catalogue.hpp"

namespace survey {
namespace {

constexpr Index kCacheBytes = 256 << 10;
constexpr Index kManyItems = Index{1} << 30;

struct Settings {
  std::vector<std::string> parts{"one", "cache", "large", "cliffs", "files"};
  std::vector<std::string> ops;
  std::vector<std::string> dtypes;
  std::vector<Index> sizes;
  Index mebibytes = 1024;
  unsigned seed = std::random_device()();
  std::filesystem::path directory = std::filesystem::temp_directory_path();
};

template <class Range, class Value>
bool contains(const Range& range, const Value& value) {
  return std::find(range.begin(), range.end(), value) != range.end();
}

class Survey {
 public:
  explicit Survey(const Settings& settings)
      : settings_(settings),
        random_(settings.seed),
        memory_(ctx_, shoal::DType::uint8, shoal::Shape{(settings.mebibytes + 64) << 20}) {
    std::memset(memory_.view().data(), 0, memory_.count());  // No run pays for the first touch.
    if (contains(shoal::supported_instruction_sets(), shoal::InstructionSet::avx2)) {
      avx2_.emplace(
          shoal::ContextOptions{.threads = 1, .instruction_set = shoal::InstructionSet::avx2});
    }
  }

  void run() {
    for (const std::string& part : settings_.parts) {
      for (const shoal::Op* op : shoal::catalogue()) {
        const bool is_chosen = settings_.ops.empty() || contains(settings_.ops, op->name);
        if (is_chosen && !op->inputs.empty()) run_part(part, *op);
      }
    }
    ranking_.print();
  }

 private:
  void run_part(const std::string& part, const shoal::Op& op) {
    std::vector<shoal::DType> dtypes(op.dtypes.begin(), op.dtypes.end());
    std::erase_if(dtypes, [&](shoal::DType dtype) {
      return !settings_.dtypes.empty() && !contains(settings_.dtypes, name_of(dtype));
    });
    if (part == "files" && !dtypes.empty()) dtypes = {dtypes[random_() % dtypes.size()]};
    for (const shoal::DType dtype : dtypes) {
      if (part == "cliffs") {
        if (op.inputs[0].axes.size() == 2) find_cliffs(op, dtype);
        continue;
      }
      for (const Index size : sizes()) {
        const Sample sample(ctx_, {&op, dtype, size}, part == "one" ? 1 : kManyItems);
        if (part == "one") compare_interfaces(part, sample, 1, 5);
        if (part == "cache") compare_interfaces(part, sample, sample.count_for(kCacheBytes), 3);
        if (part == "large") compare_large(sample);
        if (part == "files") compare_files(sample);
      }
    }
  }

  /// Unless given, one size from 2 to 128, with each octave as likely as the next.
  std::vector<Index> sizes() {
    if (!settings_.sizes.empty()) return settings_.sizes;
    return {std::lround(std::exp2(std::uniform_real_distribution(1.0, 7.0)(random_)))};
  }

  /// Returns the seconds for C++ on row-major operands, to which the rest are compared.
  double compare_interfaces(const std::string& part, const Sample& sample, Index count,
                            int rounds) {
    double base = 0;
    for (const Order order : {Order::row_major, Order::column_major, Order::interleaved}) {
      const Workload work(ctx_, sample, count, order, memory_);
      std::vector<std::pair<const char*, Run>> runs;
      if (order == Order::row_major) {
        base = best_seconds(through_cpp(ctx_, work), rounds);
        const double items = static_cast<double>(count);
        fmt::print("\n{} of {}: {:.1f} ns each, {:.1f} GB/s\n", count, to_string(sample.problem),
                   1e9 * base / items,
                   1e-9 * items * static_cast<double>(sample.item_bytes) / base);
        runs = {{"Kokkos, right", through_kokkos(ctx_, work)},
                {"C", through_c(work)},
                {"sharded", through_sharded(ctx_, work)},
                {"AVX2", avx2_ ? through_cpp(*avx2_, work) : Run()}};
      } else if (order == Order::column_major) {
        runs = {{"Fortran", through_fortran(work)}};
        if (work.spec(0).axes.size() == 2)
          runs.emplace_back("Kokkos, stride", through_kokkos(ctx_, work));
      } else {
        runs = {{"Kokkos, left", through_kokkos(ctx_, work)}};
      }
      for (const auto& [name, run] : runs) {
        if (!run) continue;
        ranking_.add(fmt::format("{}: {}", part, name), to_string(sample.problem),
                     best_seconds(run, rounds) / base);
        if (part != "large") check(sample, work, run);
      }
    }
    return base;
  }

  static void check(const Sample& sample, const Workload& work, const Run& run) {
    for (const shoal::View& output : work.outputs) {
      std::memset(output.data(), 0x55, output.count() * size_of(output.dtype()));
    }
    run();
    const double residual = shoal::cli::worst_residual(
        {work.op, work.options, work.inputs, {work.outputs.begin(), work.outputs.end()}});
    if (residual < shoal::cli::kResidualLimit) return;
    throw std::runtime_error(
        fmt::format("{} has a residual of {}", to_string(sample.problem), residual));
  }

  void compare_large(const Sample& sample) {
    const Index count = sample.count_for(settings_.mebibytes << 20);
    const double seconds = compare_interfaces("large", sample, count, 1);
    const Index tenth = sample.count_for((settings_.mebibytes << 20) / 10);
    const auto workspace = [&](const Workload& work) {
      return 1.0 + static_cast<double>(
                       workspace_size(ctx_, work.op, work.inputs, work.outputs, work.options));
    };
    const double most = workspace(Workload(ctx_, sample, count, Order::row_major, memory_));
    const Workload work(ctx_, sample, tenth, Order::row_major, memory_);
    ranking_.add("ten times the batch: time per item", to_string(sample.problem),
                 seconds / static_cast<double>(count) / seconds_per_item(work, tenth, 2));
    ranking_.add("ten times the batch: workspace", to_string(sample.problem),
                 most / workspace(work));
  }

  double seconds_per_item(const Workload& work, Index count, int rounds) {
    return best_seconds(through_cpp(ctx_, work), rounds) / static_cast<double>(count);
  }

  /// Ranks the size that costs most beside the next one.
  void find_cliffs(const shoal::Op& op, shoal::DType dtype) {
    constexpr Index kLanes = 16;
    const auto cost = [&](Index size, int rounds, Index first_item = 0) {
      const Sample sample(ctx_, {&op, dtype, size}, size <= 16 ? 15 : 1, first_item);
      const Index count = size > 200 ? 1 : kLanes * sample.count_for(kCacheBytes / kLanes);
      return seconds_per_item(Workload(ctx_, sample, count, Order::row_major, memory_), count,
                              rounds);
    };
    std::pair<double, Index> worst{0, 0};
    // Every op changes kernels for the last time in one of these ranges.
    for (const auto& [first, last] :
         {std::pair{1, 130}, std::pair{159, 162}, std::pair{255, 258}, std::pair{512, 513}}) {
      double previous = cost(first, 2);
      for (Index size = first; size < last; ++size) {
        const double next = cost(size + 1, 2);
        // Neither a disturbance nor one nearly singular matrix must pass for a cliff.
        if (previous > 1.2 * next) previous = std::min(previous, cost(size, 4, 16));
        worst = std::max(worst, {previous / next, size});
        previous = next;
      }
    }
    ranking_.add("a size over the next", to_string(Case{&op, dtype, worst.second}), worst.first);
  }

  void compare_files(const Sample& sample) {
    // The kernel is timed in cache, since the copy already pays for the traffic.
    const Index few = sample.count_for(4 * kCacheBytes);
    const double kernel =
        seconds_per_item(Workload(ctx_, sample, few, Order::row_major, memory_), few, 3);
    const Index count = sample.count_for(settings_.mebibytes << 20);
    const Workload work(ctx_, sample, count, Order::row_major, memory_);
    const Files files(SURVEY_PROGRAM,
                      settings_.directory / fmt::format("shoal-survey-{}", settings_.seed), work);
    const double base = files.move_bytes() + kernel * static_cast<double>(count);
    ranking_.add("program, over copy and kernel", to_string(sample.problem),
                 files.run_command() / base);
    ranking_.add("job file, over copy and kernel", to_string(sample.problem),
                 files.run_job() / base);
  }

  Settings settings_;
  std::mt19937 random_;
  shoal::Context ctx_{{.threads = 1}};
  std::optional<shoal::Context> avx2_;
  shoal::Tensor memory_;
  Ranking ranking_;
};

}  // namespace
}  // namespace survey

int main(int argc, char** argv) {
  survey::Settings settings;
  CLI::App app("Times every op through every interface, on one thread, and ranks the slowest.");
  app.add_option("--parts", settings.parts, "Default: all")
      ->delimiter(',')
      ->check(CLI::IsMember(settings.parts));
  app.add_option("--ops", settings.ops, "Default: all")->delimiter(',');
  app.add_option("--dtypes", settings.dtypes, "Such as float64. Default: all")->delimiter(',');
  app.add_option("--sizes", settings.sizes, "Default: drawn at random")
      ->delimiter(',')
      ->check(CLI::PositiveNumber);
  app.add_option("--mib", settings.mebibytes, "Of all operands of a large call")
      ->check(CLI::PositiveNumber);
  app.add_option("--seed", settings.seed, "For the sizes. Default: a new one");
  app.add_option("--directory", settings.directory, "For the files")->check(CLI::ExistingDirectory);
  CLI11_PARSE(app, argc, argv);
  try {
    fmt::print("Seed {}\n", settings.seed);
    survey::Survey(settings).run();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "shoal_survey: %s\n", error.what());
    return 1;
  }
}
