#include "cli/temporary_path.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <utility>

#include "shoal/op.hpp"
#include "src/fail.hpp"

namespace shoal::cli {
namespace {

// One for each output, and the status. A signal handler can reach nothing but a global.
// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables)
std::array<std::atomic<const char*>, kMaxOperands + 1> registered;

void remove_and_end(int signal) {
  for (const std::atomic<const char*>& slot : registered) {
    if (const char* const path = slot.load()) ::unlink(path);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void remove_temporaries_on_signals() {
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGUSR1, SIGUSR2, SIGXCPU}) {
    // A signal that is ignored, as under nohup, or that MPI handles, is left so.
    struct sigaction before{};
    ::sigaction(signal, nullptr, &before);
    if (before.sa_handler == SIG_DFL) std::signal(signal, remove_and_end);
  }
  std::signal(SIGXFSZ, SIG_IGN);
}

TemporaryPath::TemporaryPath(std::string path) : path_(std::move(path)) {
  auto* const slot = std::find(registered.begin(), registered.end(), nullptr);
  if (slot == registered.end()) fail<Error>("output", "there are too many temporary files");
  *slot = path_.c_str();
}

TemporaryPath::~TemporaryPath() {
  ::unlink(path_.c_str());
  *std::find(registered.begin(), registered.end(), path_.c_str()) = nullptr;
}

}  // namespace shoal::cli
