#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "cli/report.hpp"
#include "distributed/agreement.hpp"
#include "shoal/catalogue.hpp"

namespace shoal::cli {
namespace {

/// The name and version, without the details of the build that follow them.
std::string mpi_library() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string version = text.data();
  return version.substr(0, version.find_first_of(",\n"));
}

std::string describe_rank(const Job& job) {
  const Communicator& comm = job.comm();
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  const std::string& reason = comm.transport_reason();
  return fmt::format("rank {}: host {}, device {}, {}, threads {}, transport {}{}", comm.rank(),
                     host.data(), job.where(), name_of(comm.context().instruction_set()),
                     comm.context().threads(), name_of(comm.transport()),
                     reason.empty() ? "" : " (" + reason + ")");
}

}  // namespace

Exit run(Job& job, const Info& /*command*/) {
  job.choose_device();
  job.connect_devices();
  const Communicator& comm = job.comm();
  std::vector<std::string_view> ops;
  std::vector<std::string_view> sets;
  for (const Op* op : catalogue()) ops.push_back(op->name);
  for (const InstructionSet set : supported_instruction_sets()) sets.push_back(name_of(set));
  std::string text =
      fmt::format("shoal {}\nops: {}\ninstruction sets: {}\nMPI: {}\nranks: {}\n", SHOAL_VERSION,
                  fmt::join(ops, ", "), fmt::join(sets, ", "), mpi_library(), comm.size());
  std::array<char, 640> own{};
  describe_rank(job).copy(own.data(), own.size() - 1);
  for (const auto& line : from_every_rank(comm, "info", own)) text += printable(line.data()) + '\n';
  print(comm, text);
  return Exit::done;
}

}  // namespace shoal::cli
