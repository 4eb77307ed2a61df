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

struct RankInfo {
  std::array<char, 256> host{};
  Device device;
  InstructionSet instruction_set = InstructionSet::baseline;
  int threads = 0;
};

/// The name and version, without the details of the build that follow them.
std::string mpi_library() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string version = text.data();
  return version.substr(0, version.find_first_of(",\n"));
}

}  // namespace

Exit run(const Communicator& comm, const Info& /*command*/) {
  const Context& ctx = comm.context();
  RankInfo own{{}, ctx.device(), ctx.instruction_set(), ctx.threads()};
  ::gethostname(own.host.data(), own.host.size() - 1);

  std::vector<std::string_view> ops;
  std::vector<std::string_view> sets;
  for (const Op* op : catalogue()) ops.push_back(op->name);
  for (const InstructionSet set : supported_instruction_sets()) sets.push_back(name_of(set));
  std::string text =
      fmt::format("shoal {}\nops: {}\ninstruction sets: {}\nMPI: {}\nranks: {}\n", SHOAL_VERSION,
                  fmt::join(ops, ", "), fmt::join(sets, ", "), mpi_library(), comm.size());
  int rank = 0;
  for (const RankInfo& info : from_every_rank(comm, "info", own)) {
    text += fmt::format("rank {}: host {}, device {}, {}, threads {}\n", rank++,
                        printable(info.host.data()), to_string(info.device),
                        name_of(info.instruction_set), info.threads);
  }
  print(comm, text);
  return Exit::done;
}

}  // namespace shoal::cli
