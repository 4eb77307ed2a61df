#include <fmt/format.h>

#include <exception>
#include <string>
#include <variant>
#include <vector>

#include "cli/commands.hpp"
#include "cli/job.hpp"
#include "cli/report.hpp"
#include "cli/signals.hpp"
#include "distributed/agreement.hpp"

namespace shoal::cli {
namespace {

Exit run(Job& job, const PrintText& command) {
  print(job.comm(), command.text);
  return Exit::done;
}

/// Errors that the ranks have agreed on are printed once. After any other they cannot agree.
Exit run_job(Job& job, const std::vector<std::string>& arguments, const Request& request,
             const std::exception_ptr& bad_usage) {
  const Communicator& comm = job.comm();
  try {
    agree(comm, "shoal", fmt::format("{}", fmt::join(arguments, " ")), [&] {
      if (bad_usage) std::rethrow_exception(bad_usage);
    });
    return std::visit([&](const auto& command) { return run(job, command); }, request.command);
  } catch (const Error& error) {
    if (!comm.usable())
      Launch::abort(error.what(), comm.state().mpi.reports_failure() ? 0 : comm.rank() + 1);
    if (comm.rank() == 0) print_note(error.what());
    const bool is_users = dynamic_cast<const InvalidArgument*>(&error) != nullptr;
    return is_users ? Exit::bad_input : Exit::machine_failed;
  } catch (const std::exception& error) {
    Launch::abort(error.what(), 0);
  }
}

Exit run_program(const std::vector<std::string>& arguments) {
  catch_signals();
  // Parsing comes first, since it gives the time-out, but its errors wait until ranks can agree.
  Request request;
  std::exception_ptr bad_usage;
  try {
    request = parse_arguments(arguments);
  } catch (const InvalidArgument&) {
    bad_usage = std::current_exception();
  }
  if (!std::holds_alternative<RunOp>(request.command) &&
      !std::holds_alternative<RunScript>(request.command) &&
      !std::holds_alternative<Generate>(request.command) &&
      !std::holds_alternative<WriteRule>(request.command)) {
    end_on_stop_requests();
  }
  const Launch launch(request.resources);
  try {
    Job job(launch, request.resources);
    return run_job(job, arguments, request, bad_usage);
  } catch (const std::exception& error) {
    // Here, before the launch's destructor would wait for ranks that may never come.
    Launch::abort(error.what(), Launch::rank());
  }
}

}  // namespace
}  // namespace shoal::cli

int main(int argc, char** argv) {
  return static_cast<int>(shoal::cli::run_program({argv + 1, argv + argc}));
}
