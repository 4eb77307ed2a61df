// The command line's grammar and help. Only this file includes CLI11, which is slow to compile.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <deque>

#include "cli/request.hpp"
#include "cli/shape_help.hpp"
#include "cli/values.hpp"
#include "shoal/catalogue.hpp"
#include "solvers/blocks/ops.hpp"
#include "src/fail.hpp"

namespace shoal::cli {
namespace {

constexpr const char* kIntroduction =
    "Dense linear algebra on many matrices at once, read from and written to NumPy .npy files.\n"
    "The last two axes of an array are a matrix; the axes before them are the batch.\n";

constexpr const char* kExamples = R"(Examples:
  shoal generate --shape 100000,8,8 --condition 100 -o a.npy
  shoal inverse a.npy -o x.npy                 on all cores of this machine
  mpirun -n 4 shoal inverse a.npy -o x.npy     each rank reads and writes its own part
  shoal matmul a.npy x.npy -o identity.npy
  shoal bench inverse --size 16
  shoal info                                   what each rank computes on
  shoal solve --help                           each command has its own help

Exit status: 0 done; 1 done, but some matrices failed; 2 bad usage or input;
3 a failure of the machine (disk, memory, device, network); 75 stopped early, and resumable.)";

constexpr const char* kStatusHelp =
    "A matrix that fails gets NaN (but lu keeps singular factors), and the exit status is 1.\n"
    "In the --status file, 0 is ok, 1 singular, 2 not positive definite, 3 non-finite,\n"
    "4 not converged and 5 invalid pivots.\n";

/// Adds an option whose text goes to `take`, which throws InvalidArgument to refuse it.
CLI::Option* add(CLI::App& app, const std::string& name, const std::string& type,
                 std::string_view help, const std::function<void(const std::string&)>& take) {
  const auto checked = [name, take](const std::string& text) {
    try {
      take(text);
    } catch (const InvalidArgument& error) {
      throw CLI::ValidationError(fmt::format("{} is '{}', but must be {}",
                                             name.substr(name.find("--")), text, error.what()));
    }
  };
  return app.add_option_function<std::string>(name, checked, std::string(help))->type_name(type);
}

void add_choice(CLI::App& app, const std::string& name, std::string_view help,
                const std::vector<std::string_view>& choices,
                const std::function<void(std::size_t)>& take) {
  add(app, name, fmt::format("{}", fmt::join(choices, "|")), help,
      [choices, take](const std::string& text) { take(parse_choice(text, choices)); });
}

/// For a list of values that have a name_of().
template <class Values, class Target>
void add_named(CLI::App& app, const std::string& name, std::string_view help, const Values& values,
               Target& target) {
  std::vector<std::string_view> names;
  names.reserve(values.size());
  for (const auto value : values) names.push_back(name_of(value));
  add_choice(app, name, help, names, [values, &target](std::size_t i) { target = values[i]; });
}

template <class Target>
void add_count(CLI::App& app, const std::string& name, std::string_view help, std::int64_t most,
               Target& target) {
  add(app, name, "N", help,
      [most, &target](const std::string& text) { target = parse_integer(text, 1, most); });
}

template <class Command>
void add_random_options(CLI::App& app, std::string_view condition_help, Command& command) {
  add(app, "--condition", "NUMBER", condition_help,
      [&](const std::string& text) { command.condition = parse_condition(text); });
  add(app, "--seed", "N", "Chooses the random numbers (default 0)",
      [&](const std::string& text) { command.seed = parse_seed(text); });
}

void add_streaming(CLI::App& app, Streaming& streaming) {
  app.option_defaults()->group("Long runs");
  add(app, "--memory", "SIZE",
      "Bounds each rank's buffers (default 256M, or 64M per thread if that is more)",
      [&](const std::string& text) { streaming.memory = parse_size(text); });
  app.add_flag("--resume", streaming.resumes, "Carries on a run that was stopped or killed");
  add(app, "--checkpoint", "TIME", "Between records of progress, for --resume (default 30s)",
      [&](const std::string& text) { streaming.checkpoint_seconds = parse_duration(text, true); });
  app.add_flag("-q,--quiet", streaming.is_quiet, "Prints no progress and no summary");
  app.add_flag("--json", streaming.wants_json, "Prints the summary as one line of JSON");
}

void add_resources(CLI::App& app, Resources& resources) {
  constexpr std::int64_t kMaxThreads = 1024;
  app.option_defaults()->group("Resources");
  add_choice(app, "--device", "Where to compute (default auto)", {"auto", "cpu", "cuda"},
             [&](std::size_t choice) {
               if (choice > 0) resources.device = choice == 1 ? DeviceKind::cpu : DeviceKind::cuda;
             });
  add_count(app, "--threads",
            "Per rank (default OMP_NUM_THREADS, or the rank's share of the cores)", kMaxThreads,
            resources.threads);
  add_named(app, "--instruction-set", "Of the CPU kernels (default the first)",
            supported_instruction_sets(), resources.instruction_set);
  add_named(app, "--algorithm", "Whose GPU kernels to use (default automatic)",
            std::array{Algorithm::automatic, Algorithm::vendor, Algorithm::native},
            resources.algorithm);
  add(app, "--timeout", "TIME", "How long a rank waits for the others (default 30m)",
      [&](const std::string& text) { resources.timeout_seconds = parse_duration(text, false); });
  app.add_flag("--alone", resources.is_alone, "Ignores the launcher, and does all the work here");
}

std::string op_footer(const Op& op) {
  std::string example = fmt::format("shoal {}", op.name);
  for (const OperandSpec& input : op.inputs) example += fmt::format(" {}.npy", input.name);
  for (const OperandSpec& output : op.outputs) example += fmt::format(" -o {}.npy", output.name);
  if (op.name == "reorder") example += " --from nchw --to nc4hw4";
  return fmt::format("Shapes: {} -> {}.\n{}Dtypes are promoted as in NumPy.\n{}\nExample:\n  {}",
                     shapes_of(op, op.inputs), shapes_of(op, op.outputs), notes_on_shapes(op),
                     op.reports_status ? kStatusHelp : "", example);
}

void add_op_option(CLI::App& app, const OptionSpec& spec, OptionValue& value) {
  const std::string name = flag_for(spec.name);
  const auto help = [&](const auto& usual) {
    return fmt::format("{} (default {})", spec.help, usual);
  };
  switch (spec.kind()) {
    case OptionKind::choice:
      add_choice(app, name, help(spec.choices[std::get<std::int64_t>(value)]),
                 {spec.choices.begin(), spec.choices.end()},
                 [&](std::size_t choice) { value = static_cast<std::int64_t>(choice); });
      break;
    case OptionKind::integer:
      add(app, name, "N", help(std::get<std::int64_t>(value)),
          [&](const std::string& text) { value = parse_integer(text, INT32_MIN, INT32_MAX); });
      break;
    case OptionKind::scalar: {
      const auto* const usual = std::get_if<std::complex<double>>(&value);
      add(app, name, "NUMBER", usual != nullptr ? help(usual->real()) : spec.help,
          [&](const std::string& text) { value = parse_scalar(text); });
      break;
    }
    case OptionKind::flag:
      app.add_flag_callback(name, [&] { value = true; }, std::string(spec.help));
      break;
    case OptionKind::integers:
      add(app, spec.name == "axis" ? "--axis,--axes" : name, "N,N,...", spec.help,
          [&](const std::string& text) { value = parse_integers(text); });
      break;
  }
}

CLI::App& add_op(CLI::App& parent, const Op& op, RunOp& command) {
  command.op = &op;
  command.options = default_options(op);
  CLI::App& app = *parent.add_subcommand(std::string(op.name), std::string(op.summary));
  app.group("Operations")->footer(op_footer(op));
  for (std::size_t i = 0; i < op.inputs.size(); ++i) {
    app.add_option_function<std::string>(
           std::string(op.inputs[i].name),
           [&](const std::string& path) { command.inputs.push_back(path); },
           shapes_of(op, op.inputs.subspan(i, 1)))
        ->type_name("FILE")
        ->required(!op.inputs[i].is_optional);
  }
  app.add_option("-o,--output", command.outputs,
                 fmt::format("Receives {}; it may be an input", shapes_of(op, op.outputs)))
      ->type_name("FILE")
      ->allow_extra_args(false)
      ->required();
  if (op.reports_status) {
    add(app, "--status", "FILE", "Receives one int32 per matrix",
        [&](const std::string& path) { command.status = path; });
  }
  for (int i = 0; i < std::ssize(op.options); ++i) {
    add_op_option(app, op.options[i], command.options.values[i]);
  }
  if (op.accumulates_with) {
    const std::string scale = flag_for(op.options[*op.accumulates_with].name);
    add(app, "--accumulate", "FILE", fmt::format("Holds the old values that {} scales", scale),
        [&](const std::string& path) { command.accumulate = path; })
        ->needs(scale);
  }
  if (takes_blocks(op)) {
    add(app, "--sizes", "FILE",
        "Has the n of square blocks that lie end to end in files of one axis",
        [&](const std::string& path) { command.sizes = path; });
    app.add_flag("--column-major", command.has_column_major_blocks, "Of the blocks")
        ->needs("--sizes");
  }
  add_named(app, "--dtype", "Converts the inputs to this, instead of promoting them", op.dtypes,
            command.dtype);
  app.add_flag("--check", command.checks,
               "Reports the worst scaled residual, which must be under 30");
  add_streaming(app, command.streaming);
  return app;
}

CLI::App& add_run(CLI::App& parent, RunScript& command) {
  CLI::App& app = *parent.add_subcommand("run", "Run the steps of a job file");
  app.footer(R"(A job file:
  [inputs]
  a = "a.npy"
  [[step]]
  op = "inverse"
  inputs = ["a"]
  outputs = ["x"]
  [outputs]
  x = "x.npy")");
  app.add_option("job", command.path, "The TOML file")->type_name("FILE")->required();
  app.add_flag("--dry-run", command.is_dry, "Only checks the job, and prints shapes and memory");
  add_count(app, "--ranks", "Plans a dry run for so many ranks", 1 << 20, command.planned_ranks);
  app.get_option("--ranks")->needs("--dry-run");
  add_streaming(app, command.streaming);
  return app;
}

CLI::App& add_generate(CLI::App& parent, Generate& command) {
  CLI::App& app = *parent.add_subcommand("generate", "Write random matrices");
  app.footer(
      "The file depends on the seed, and not on the number of ranks or threads.\n\nExample:\n"
      "  shoal generate --shape 100000,8,8 --condition 100 -o a.npy");
  add(app, "--shape", "N,N,...", "The batch axes, then rows and columns",
      [&](const std::string& text) { command.shape = parse_shape(text); })
      ->required();
  app.add_option("-o,--output", command.output, "The .npy file")->type_name("FILE")->required();
  add_random_options(app, "Makes invertible matrices of this condition, not values in [-1, 1)",
                     command);
  add_named(app, "--dtype", "The default is float64", kFloatingDTypes, command.dtype);
  add_streaming(app, command.streaming);
  return app;
}

CLI::App& add_rule(CLI::App& parent, WriteRule& command) {
  struct Text {
    const char* summary;
    const char* example;
  };
  // In the order of Rule::Kind.
  constexpr std::array kTexts{Text{"Write one value throughout", "--shape 100,3 --value 0.5"},
                              Text{"Write values in equal steps", "--start 1 --stop 100 --step 2"},
                              Text{"Write evenly spaced floats", "--shape 101 --start 0 --stop 1"}};
  Rule& rule = command.rule;
  const Text& text = kTexts.at(static_cast<std::size_t>(rule.kind));
  CLI::App& app = *parent.add_subcommand(std::string(rule.name()), text.summary);
  app.footer(fmt::format("Example:\n  shoal {} {} -o x.npy", rule.name(), text.example));
  const auto add_number = [&](const char* name, std::string_view help, auto& target) {
    return add(app, name, "NUMBER", help,
               [&target](const std::string& given) { target = parse_number(given); });
  };
  CLI::Option* const shape =
      add(app, "--shape", "N,N,...", "Of the array, which is written in row-major order",
          [&](const std::string& given) { command.shape = parse_shape(given); });
  shape->required(rule.kind != Rule::Kind::arange);
  if (rule.kind == Rule::Kind::fill) {
    add_number("--value", "Such as 2, 0.5, 1+2j or nan", rule.first)->required();
  } else {
    add_number("--start", "The first value (default 0)", rule.first);
  }
  if (rule.kind == Rule::Kind::arange) {
    add_number("--stop", "Makes a vector of the values before this", command.stop)->excludes(shape);
    add_number("--step", "From one value to the next (default 1)", rule.second);
  } else if (rule.kind == Rule::Kind::linspace) {
    add_number("--stop", "The last value", rule.second)->required();
    app.add_flag_callback(
        "--no-endpoint", [&] { rule.endpoint = false; }, "Ends one step before --stop");
  }
  app.add_option("-o,--output", command.output, "The .npy file")->type_name("FILE")->required();
  add_named(app, "--dtype", "The default is NumPy's for these numbers", kAllDTypes, command.dtype);
  add_streaming(app, command.streaming);
  return app;
}

CLI::App& add_bench(CLI::App& parent, Bench& command) {
  CLI::App& app = *parent.add_subcommand("bench", "Time an operation in memory, and check it");
  app.footer(
      "Prints the best time, and the worst residual in units of n times machine epsilon.\n"
      "The exit status is 1 if that is 30 or more, or a matrix fails.\n\nExample:\n"
      "  mpirun -n 2 shoal bench inverse --size 16");
  std::vector<std::string> names;
  for (const Op* op : catalogue()) names.emplace_back(op->name);
  app.add_option_function<std::string>(
         "op", [&](const std::string& name) { command.op = &find_op(name); },
         fmt::format("One of {}", fmt::join(names, ", ")))
      ->type_name("NAME")
      ->required();
  add_count(app, "--size", "Rows and columns of each matrix (default 8)", 1 << 20, command.size);
  add_count(app, "--count", "Matrices on all ranks together (default 64 MiB of them per rank)",
            INT64_MAX, command.count);
  add_count(app, "--repeats", "Timed runs (default 5)", INT32_MAX, command.repeats);
  add_random_options(app, "Of the matrices that must be invertible (default 100)", command);
  add_named(app, "--dtype", "The default is float64", kAllDTypes, command.dtype);
  return app;
}

CLI::App& add_selftest(CLI::App& parent, Selftest& command) {
  CLI::App& app =
      *parent.add_subcommand("selftest", "Check every op and collective on this machine");
  app.footer("The exit status is 3 if a check fails.\n\nExample:\n  mpirun -n 3 shoal selftest");
  add_count(app, "--largest", "Leaves out matrices larger than this", INT32_MAX, command.largest);
  return app;
}

[[noreturn]] void refuse_usage(const CLI::App& app, std::span<const std::string> arguments,
                               std::string_view cause) {
  if (!app.get_subcommands().empty()) {
    fail("usage", "{}; see 'shoal {} --help'", cause, app.get_subcommands().front()->get_name());
  }
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  fail("usage", "{}; the commands are {}; see 'shoal --help'",
       arguments.empty() ? "no command was given"
                         : fmt::format("'{}' is not a command", arguments.front()),
       fmt::join(names, ", "));
}

}  // namespace

Request parse_arguments(std::span<const std::string> arguments) {
  Request request;
  CLI::App app(kIntroduction, "shoal");
  app.set_version_flag("--version", "shoal " SHOAL_VERSION);
  app.require_subcommand(1);
  const auto finish = [&](CLI::App& subcommand, const auto& command) {
    add_resources(subcommand, request.resources);
    subcommand.callback([&] { request.command = command; });
  };
  std::deque<RunOp> ops;
  for (const Op* op : catalogue()) {
    // Setting up every op's options would take longer than a small run.
    if (std::ranges::count(arguments, op->name) == 0) {
      app.add_subcommand(std::string(op->name), std::string(op->summary))->group("Operations");
      continue;
    }
    RunOp& command = ops.emplace_back();
    finish(add_op(app, *op, command), command);
  }
  std::array rules{WriteRule{{Rule::Kind::fill}}, WriteRule{{Rule::Kind::arange, 0, 1}},
                   WriteRule{{Rule::Kind::linspace}}};
  for (WriteRule& command : rules) finish(*add_rule(app, command).group("Operations"), command);
  RunScript script;
  Generate generate;
  Bench bench;
  Selftest selftest;
  const Info info;
  finish(*add_run(app, script).group("Tools"), script);
  finish(*add_generate(app, generate).group("Tools"), generate);
  finish(*add_bench(app, bench).group("Tools"), bench);
  finish(*add_selftest(app, selftest).group("Tools"), selftest);
  finish(*app.add_subcommand("info", "Show what each rank computes on")->group("Tools"), info);
  app.footer(kExamples);  // Set last, because subcommands inherit it.

  try {
    app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForVersion& version) {
    request.command = PrintText{fmt::format("{}\n", version.what())};
  } catch (const CLI::CallForHelp&) {
    request.command = PrintText{app.help()};
  } catch (const CLI::ParseError& error) {
    refuse_usage(app, arguments, error.what());
  }
  return request;
}

}  // namespace shoal::cli
