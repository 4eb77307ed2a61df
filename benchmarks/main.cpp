#include <fmt/core.h>
#include <omp.h>

#include <cstdio>
#include <exception>
#include <optional>

#include "benchmarks/operands.hpp"
#include "benchmarks/peers.hpp"
#include "benchmarks/race.hpp"
#include "benchmarks/settings.hpp"
#include "shoal/shoal.hpp"

namespace race {
namespace {

/// Returns whether all of shoal's results were right.
template <class T>
bool print_tables(shoal::Context& ctx, const Settings& settings,
                  const std::optional<Peers>& peers) {
  Operands<T> operands(ctx, settings);
  bool right = true;
  for (const Operation operation : settings.operations) {
    Table table(title_of(settings, operation, shoal::kDTypeOf<T>));
    for (const int n : settings.sizes) {
      const Problem problem = problem_of(settings, operation, n);
      Race<T> race(ctx, operands.prepare(problem, settings.order), settings.order,
                   peers ? peers->contestants<T>(problem) : Contestants<T>{});
      const Row row = race.run(settings.repeats);
      table.add(row);
      right = right && row.shoal.outcome == Outcome::finished;
    }
    table.print_summary();
  }
  return right;
}

/// The time includes making the views, as a caller with one matrix would.
template <class T>
bool print_single_calls(shoal::Context& ctx, Settings settings) {
  constexpr int kCalls = 100'000;
  settings.sizes = {3};
  settings.mebibytes = 0.001;
  Operands<T> operands(ctx, settings);
  bool all_right = true;
  for (const Operation operation : settings.operations) {
    const Batch<T> one =
        operands.prepare(problem_of(settings, operation, 3), settings.order).slice(0, 1);
    std::int32_t status = 0;
    Result result;
    for (int repeat = 0; repeat < settings.repeats; ++repeat) {
      time_into(result, kCalls, [&] {
        for (int call = 0; call < kCalls; ++call) run_shoal(ctx, one, settings.order, &status);
      });
    }
    const bool right = is_right(one, settings.order, Kind::ordinary);
    fmt::print("| {} | {:.0f}{} |\n", title_of(settings, operation, shoal::kDTypeOf<T>),
               result.nanoseconds, right ? "" : " wrong");
    all_right = all_right && right;
  }
  return all_right;
}

bool run(const Settings& settings) {
  shoal::Context ctx(settings.context);
  fmt::print("- shoal: {}, {} layout, threads: {}\n", shoal::name_of(ctx.instruction_set()),
             name_of(settings.order), ctx.threads());
  std::optional<Peers> peers;
  if (!settings.alone && !settings.single_call) {
    peers.emplace(settings.peers_prefix,
                  settings.context.instruction_set == shoal::InstructionSet::avx2);
    for (const std::string& line : peers->descriptions()) fmt::print("- {}\n", line);
  }
  // An OpenMP build of LAPACK takes its threads from here.
  omp_set_num_threads(ctx.threads());
  if (settings.single_call) {
    fmt::print("\n| one call on one 3 by 3 matrix | ns |\n| --- | ---: |\n");
  } else {
    fmt::print(
        "\nTimes are ns per matrix: the best of {} runs on {} MiB. A time with ~ is of a part of "
        "the batch.\nA ratio above 1 means that shoal is faster. Wrong results and unpivoted LU do "
        "not count.\n",
        settings.repeats, settings.mebibytes);
  }

  return for_each_dtype(settings, [&]<class T>(T) {
    return settings.single_call ? print_single_calls<T>(ctx, settings)
                                : print_tables<T>(ctx, settings, peers);
  });
}

}  // namespace
}  // namespace race

int main(int argc, char** argv) {
  try {
    return race::run(race::parse_settings(argc, argv, shoal::DeviceKind::cpu)) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "shoal_race: %s\n", error.what());
    return 3;
  }
}
