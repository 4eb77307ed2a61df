#include "cli/summary.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/report.hpp"
#include "cli/residual.hpp"

namespace shoal::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string percent(double fraction) { return fmt::format("{}%", std::floor(100 * fraction)); }

std::string as_text(const Job& job, const Subject& subject, const Outcome& outcome) {
  const auto& [io, exchange, compute, check] = outcome.times;
  const std::string_view unit = subject.unit;
  const std::string_view one = unit == "matrices" ? "matrix" : unit.substr(0, unit.size() - 1);
  std::string text = fmt::format("{}: {} {}", printable(subject.command), subject.count,
                                 subject.count == 1 ? one : unit);
  if (unit != "steps") text += fmt::format(", {} failed", outcome.findings.failures.count());
  if (outcome.resumed_at > 0) text += ", resumed at " + percent(outcome.resumed_at);
  if (!outcome.is_complete) text += ", stopped at " + percent(outcome.reached);
  text += fmt::format("\non: {}\ntime: {:.3f} s (IO {:.3f}, exchange {:.3f}, compute {:.3f}",
                      printable(job.description()), outcome.seconds, io, exchange, compute);
  if (!subject.is_checked) return text + ")\n";
  return text +
         fmt::format(", check {:.3f})\n{}", check, residual_line(outcome.findings.worst_residual));
}

std::string as_json(const Job& job, const Subject& subject, const Outcome& outcome) {
  const auto& [failures, residual] = outcome.findings;
  const auto& [io, exchange, compute, check] = outcome.times;
  Json first = Json::array();
  for (const Failure& failure : failures.first()) {
    if (subject.unit == "steps") break;
    first.push_back({{"index", failure.index}, {"status", name_of(failure.status)}});
  }
  Json json{{"command", subject.command},
            {subject.unit, subject.count},
            {"failures", failures.count()},
            {"first_failures", first},
            {"complete", outcome.is_complete},
            {"resumed_at", outcome.resumed_at},
            {"reached", outcome.reached},
            {"ranks", job.comm().size()},
            {"threads", job.context_options().threads},
            {"device", job.device_name()},
            {"seconds",
             {{"total", outcome.seconds},
              {"io", io},
              {"exchange", exchange},
              {"compute", compute},
              {"check", check}}}};
  if (subject.is_checked) json["worst_residual"] = residual;
  return json.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace

Exit conclude(const Job& job, const Streaming& options, const Subject& subject,
              const Outcome& outcome) {
  if (options.wants_json) {
    print(job.comm(), as_json(job, subject, outcome));
  } else if (!options.is_quiet) {
    print(job.comm(), as_text(job, subject, outcome));
  }
  const auto end = [&](Exit status, const std::string& message) {
    if (job.comm().rank() == 0) print_note(message);
    return status;
  };
  const auto& [failures, residual] = outcome.findings;
  if (!outcome.is_complete) {
    return end(Exit::stopped,
               fmt::format("stopped on request at {}; the same command with --resume carries on",
                           percent(outcome.reached)));
  }
  if (failures.count() > 0) {
    if (subject.unit == "steps") return Exit::matrices_failed;
    return end(Exit::matrices_failed, to_string(failures, subject.count) + subject.advice);
  }
  if (residual >= kResidualLimit) {
    return end(Exit::matrices_failed,
               fmt::format("the worst scaled residual is {:.3g}, but must be under {}", residual,
                           kResidualLimit));
  }
  return Exit::done;
}

}  // namespace shoal::cli
