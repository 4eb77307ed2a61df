#include <fmt/format.h>

#include <exception>
#include <string>
#include <variant>
#include <vector>

#include "cli/commands.hpp"
#include "cli/job.hpp"
#include "cli/report.hpp"
#include "cli/temporary_path.hpp"
#include "distributed/agreement.hpp"

namespace shoal::cli {
namespace {

Exit run(const Communicator& comm, const PrintText& command) {
  print(comm, command.text);
  return Exit::done;
}

/// Errors that the ranks have agreed on are printed once. Any other leaves this function.
Exit run_job(Job& job, const std::vector<std::string>& arguments) {
  const Communicator& comm = job.comm();
  try {
    Request request;
    agree(comm, "shoal", fmt::format("{}", fmt::join(arguments, " ")), [&] {
      request = parse_arguments(arguments);
      job.use(request.resources);
    });
    return std::visit([&](const auto& command) { return run(comm, command); }, request.command);
  } catch (const Error& error) {
    if (!comm.usable()) throw;
    if (comm.rank() == 0) print_error(error.what());
    const bool is_users = dynamic_cast<const InvalidArgument*>(&error) != nullptr;
    return is_users ? Exit::bad_input : Exit::machine_failed;
  }
}

[[noreturn]] void give_up(const std::exception& error) {
  print_error(error.what());
  Job::abort(static_cast<int>(Exit::machine_failed));
}

}  // namespace
}  // namespace shoal::cli

int main(int argc, char** argv) try {
  shoal::cli::Job job;
  shoal::cli::remove_temporaries_on_signals();
  try {
    return static_cast<int>(shoal::cli::run_job(job, {argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    // Here, before the job's destructor would wait for ranks that may never come.
    shoal::cli::give_up(error);
  }
} catch (const std::exception& error) {
  shoal::cli::give_up(error);
}
