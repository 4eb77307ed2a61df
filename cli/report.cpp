#include "cli/report.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>

#include "distributed/agreement.hpp"
#include "src/npy/file.hpp"

namespace shoal::cli {

std::string printable(std::string_view text) {
  const std::string quoted = fmt::format("{:?}", text);
  return quoted.substr(1, quoted.size() - 2);
}

void print(const Communicator& comm, std::string_view text) {
  agree(comm, "print", "", [&] {
    if (comm.rank() != 0) return;
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
        std::fflush(stdout) != 0) {
      npy::fail_with_errno("write", "to standard output", errno);
    }
  });
}

void print_note(std::string_view message) {
  // The library starts its messages with a C++ name, which means nothing to the program's user.
  if (message.starts_with("shoal::")) message.remove_prefix(message.find(' ') + 1);
  std::fputs(fmt::format("shoal: {}\n", printable(message)).c_str(), stderr);
}

}  // namespace shoal::cli
