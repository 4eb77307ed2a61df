#include "benchmarks/settings.hpp"

#include <CLI/CLI.hpp>
#include <array>
#include <cstdlib>
#include <map>

namespace race {
namespace {

constexpr std::array kOperationNames{"inverse", "solve",    "matmul",   "matvec",
                                     "lu",      "lu_solve", "cholesky", "det"};
constexpr std::array kOrderNames{"row", "column", "interleaved"};
constexpr std::array kShortDTypeNames{"f32", "f64", "c64", "c128"};

template <class Enum>
using Choices = std::map<std::string, Enum>;

template <class Enum, std::size_t Count>
Choices<Enum> numbered(const std::array<const char*, Count>& names) {
  Choices<Enum> choices;
  for (std::size_t i = 0; i < Count; ++i) choices[names[i]] = static_cast<Enum>(i);
  return choices;
}

/// An option that takes one of `choices`.
template <class Enum, class Target>
void add_choice(CLI::App& app, const char* flag, Target& target, const Choices<Enum>& choices,
                const char* help) {
  const auto store = [&target, choices](const std::string& name) { target = choices.at(name); };
  app.add_option_function<std::string>(flag, store, help)->check(CLI::IsMember(choices));
}

/// An option that takes a list of `choices`.
template <class Enum>
void add_choices(CLI::App& app, const char* flag, std::vector<Enum>& target,
                 const Choices<Enum>& choices, const char* help) {
  const auto store = [&target, choices](const std::vector<std::string>& names) {
    target.clear();
    for (const std::string& name : names) target.push_back(choices.at(name));
  };
  app.add_option_function<std::vector<std::string>>(flag, store, help)
      ->delimiter(',')
      ->check(CLI::IsMember(choices));
}

}  // namespace

std::string name_of(Operation operation) {
  return kOperationNames.at(static_cast<std::size_t>(operation));
}

std::string name_of(Order order) { return kOrderNames.at(static_cast<std::size_t>(order)); }

Settings parse_settings(int argc, char** argv, shoal::DeviceKind device) {
  Choices<shoal::DType> dtypes;
  for (std::size_t i = 0; i < kShortDTypeNames.size(); ++i) {
    dtypes[kShortDTypeNames[i]] = shoal::kFloatingDTypes[i];
  }
  Choices<shoal::InstructionSet> sets;
  for (const auto set : shoal::supported_instruction_sets()) sets.emplace(shoal::name_of(set), set);
  // The peers count elements in 32-bit integers.
  const CLI::Range extent(1, 4096);

  Settings settings{.peers_prefix = RACE_PEERS_PREFIX};
  if (device == shoal::DeviceKind::cuda) {
    settings.sizes = {2, 3, 4, 5, 7, 8, 13, 16, 22, 32, 54, 64, 89, 96, 128, 256, 600};
    settings.mebibytes = 512;  // Ten times an H100's cache.
  }
  Choices<Operation> operations = numbered<Operation>(kOperationNames);
  if (device == shoal::DeviceKind::cuda) {
    std::erase_if(operations,
                  [](const auto& choice) { return Problem{choice.second}.has_factors(); });
  }
  CLI::App app("Races shoal against other libraries on batches of random matrices.");
  add_choices(app, "--ops", settings.operations, operations,
              "Operations, separated by commas (default: inverse, solve, matmul, matvec)");
  add_choices(app, "--dtypes", settings.dtypes, dtypes, "Element types (default: f64)");
  add_choice(app, "--layout", settings.order, numbered<Order>(kOrderNames),
             "Of shoal's operands (default: row). The peers' are always column-major");
  app.option_defaults()->always_capture_default();
  app.add_option("--sizes", settings.sizes, "Values of n")->delimiter(',')->check(extent);
  app.add_option("--rhs", settings.right_sides, "Columns of solve's right side")->check(extent);
  app.add_option("--mib", settings.mebibytes, "Least size of the batch of matrices, in MiB")
      ->check(CLI::Range(0.001, 1e6));
  app.add_option("--repeats", settings.repeats, "Runs of each contestant, of which the best counts")
      ->check(CLI::Range(1, 1000));
  if (device == shoal::DeviceKind::cpu) {
    add_choice(app, "--instruction-set", settings.context.instruction_set, sets,
               "Of shoal's kernels (default: the best). The peers always use their best");
    app.add_flag("--alone", settings.alone, "Run only shoal and the copy");
    app.add_flag("--single-call", settings.single_call, "Time one call on one 3 by 3 matrix");
    app.add_option("--threads", settings.context.threads, "Threads of every contestant")
        ->check(CLI::Range(1, 1024));
    app.add_option("--peers", settings.peers_prefix, "A prefix with OpenBLAS or MKL in its lib/")
        ->check(CLI::ExistingDirectory);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error) == 0 ? 0 : 2);
  }
  return settings;
}

}  // namespace race
