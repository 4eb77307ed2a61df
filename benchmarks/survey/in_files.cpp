#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <utility>

#include "benchmarks/survey/interfaces.hpp"
#include "src/npy/header.hpp"

namespace survey {
namespace {

/// As both a shell and TOML take it, but for a list's brackets.
std::string text_of(const PlainOption& option) {
  if (!option.list.empty()) return fmt::to_string(fmt::join(option.list, ","));
  return option.choice.empty() ? fmt::to_string(option.number) : "'" + option.choice + "'";
}

}  // namespace

Files::Files(std::filesystem::path program, std::filesystem::path directory, const Workload& work)
    : program_(std::move(program)), directory_(std::move(directory)), work_(work) {
  if (!create_directory(directory_)) throw std::runtime_error(directory_.string() + " exists");
  for (std::size_t i = 0; i < work.inputs.size(); ++i) {
    const shoal::ConstView& input = work.inputs[i];
    std::ofstream out(file(i), std::ios::binary);
    out.exceptions(std::ios::failbit | std::ios::badbit);
    out << shoal::npy::format_header(shoal::npy::scalar_type_of(input.dtype()), input.shape(),
                                     false);
    out.write(static_cast<const char*>(input.data()), input.count() * size_of(input.dtype()));
  }
}

Files::~Files() { remove_all(directory_); }

std::filesystem::path Files::file(std::size_t operand) const {
  return directory_ / fmt::format("{}.npy", operand);
}

double Files::time(const std::string& command) const {
  double best = HUGE_VAL;
  for (int round = 0; round < 2; ++round) {
    const auto start = std::chrono::steady_clock::now();
    // NOLINTNEXTLINE(bugprone-command-processor): the commands are timed as a user would type them
    if (std::system(fmt::format("cd '{}' && {}", directory_.string(), command).c_str()) != 0) {
      throw std::runtime_error(command + " failed");
    }
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    best = std::min(best, seconds.count());
    for (std::size_t i = work_.inputs.size(); i < 2 * shoal::kMaxOperands; ++i) remove(file(i));
  }
  return best;
}

double Files::move_bytes() const {
  std::string command = "true";
  Index growth = 0;
  for (std::size_t i = 0; i < work_.operands.size(); ++i) {
    const bool is_input = i < work_.inputs.size();
    const shoal::View& operand = work_.operands[i];
    growth += (is_input ? -1 : 1) * operand.count() * static_cast<Index>(size_of(operand.dtype()));
    if (is_input)
      command += fmt::format(" && cp --reflink=never {}.npy {}.npy", i, i + shoal::kMaxOperands);
  }
  if (growth > 0) {
    command += fmt::format(
        " && fallocate -l {0} {1}.npy && dd if=/dev/zero of={1}.npy bs=512K count={0} "
        "iflag=count_bytes conv=notrunc status=none",
        growth, work_.inputs.size());
  }
  return time(command);
}

double Files::run_command() const {
  std::string command = fmt::format("'{}' {}", program_.string(), work_.op.name);
  for (std::size_t i = 0; i < work_.operands.size(); ++i) {
    command += fmt::format(" {}{}.npy", i < work_.inputs.size() ? "" : "-o ", i);
  }
  for (PlainOption option : work_.changed_options()) {
    std::ranges::replace(option.name, '_', '-');
    command += fmt::format(" --{}={}", option.name, text_of(option));
  }
  return time(command + " --threads=1 --device=cpu --quiet");
}

double Files::run_job() const {
  std::array<std::string, 2> files, names;  // Of the inputs, and of the outputs.
  for (std::size_t i = 0; i < work_.operands.size(); ++i) {
    files[i < work_.inputs.size() ? 0 : 1] += fmt::format("v{0} = '{0}.npy'\n", i);
    names[i < work_.inputs.size() ? 0 : 1] += fmt::format("'v{}', ", i);
  }
  std::string job = fmt::format("[inputs]\n{}[outputs]\n{}[[step]]\nop = '{}'\n", files[0],
                                files[1], work_.op.name);
  job += fmt::format("inputs = [{}]\noutputs = [{}]\n", names[0], names[1]);
  for (const PlainOption& option : work_.changed_options()) {
    job += fmt::format(fmt::runtime(option.list.empty() ? "{} = {}\n" : "{} = [{}]\n"), option.name,
                       text_of(option));
  }
  std::ofstream(directory_ / "job.toml") << job;
  return time(fmt::format("'{}' run job.toml --threads=1 --device=cpu --quiet", program_.string()));
}

}  // namespace survey
