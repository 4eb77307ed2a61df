#include "cli/signals.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <utility>

#include "src/fail.hpp"

namespace shoal::cli {
namespace {

constexpr std::array kStopSignals{SIGTERM, SIGUSR1};

// A signal handler can reach nothing but globals.
std::atomic<int> stop_signal;
std::array<std::atomic<const char*>, kMaxTemporaryPaths> registered;

void request_stop(int signal) { stop_signal = signal; }

void remove_and_end(int signal) {
  for (const std::atomic<const char*>& slot : registered) {
    if (const char* const path = slot.load()) ::unlink(path);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

/// A signal that is ignored, as under nohup, is left so.
void replace_handler(int signal, void (*before)(int), void (*after)(int)) {
  struct sigaction action{};
  ::sigaction(signal, nullptr, &action);
  if (action.sa_handler != before) return;
  action.sa_handler = after;
  action.sa_flags = SA_RESTART;
  ::sigaction(signal, &action, nullptr);
}

}  // namespace

void catch_signals() {
  for (const int signal : kStopSignals) replace_handler(signal, SIG_DFL, request_stop);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGUSR2, SIGXCPU}) {
    replace_handler(signal, SIG_DFL, remove_and_end);
  }
  std::signal(SIGXFSZ, SIG_IGN);
}

bool stop_was_requested() { return stop_signal != 0; }

void end_on_stop_requests() {
  for (const int signal : kStopSignals) replace_handler(signal, request_stop, remove_and_end);
  if (stop_was_requested()) remove_and_end(stop_signal);
}

TemporaryPath::TemporaryPath(std::string path) : path_(std::move(path)) {
  auto* const slot = std::find(registered.begin(), registered.end(), nullptr);
  if (slot == registered.end()) fail<Error>("output", "there are too many temporary files");
  *slot = path_.c_str();
}

TemporaryPath::~TemporaryPath() {
  if (std::count(registered.begin(), registered.end(), path_.c_str()) > 0) ::unlink(path_.c_str());
  keep();
}

void TemporaryPath::keep() {
  std::replace(registered.begin(), registered.end(), path_.c_str(),
               static_cast<const char*>(nullptr));
}

}  // namespace shoal::cli
