#include "cli/progress.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <utility>

#include "cli/report.hpp"

namespace shoal::cli {
namespace {

constexpr double kFirstLineSeconds = 5;
constexpr double kMostSecondsPerLine = 300;
constexpr const char* kWipeLine = "\r\x1b[K";

int terminal_columns() {
  winsize size{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

std::string clock_time(double seconds) {
  const long long whole = std::llround(seconds);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

Progress::Progress(std::string label, double start)
    : label_(std::move(label)),
      start_(start),
      columns_(terminal_columns()),
      next_line_(kFirstLineSeconds) {}

Progress::~Progress() {
  if (has_bar_) std::fputs(kWipeLine, stderr);
}

void Progress::show(double fraction) {
  const double seconds = clock_.seconds();
  std::string state = fmt::format("{}% after {}", std::floor(100 * fraction), clock_time(seconds));
  if (fraction > start_) {
    state += fmt::format(", {} left", clock_time(seconds * (1 - fraction) / (fraction - start_)));
  }
  if (columns_ > 0) {
    constexpr int kWidth = 20;
    const std::string bar(static_cast<std::size_t>(fraction * kWidth), '#');
    // A line that wraps could not be wiped.
    const std::string line = fmt::format("[{:.<{}}] {}: {}", bar, kWidth, state, label_);
    std::fputs((kWipeLine + line.substr(0, columns_ - 1)).c_str(), stderr);
    has_bar_ = true;
  } else if (seconds >= next_line_) {
    print_note(fmt::format("{}: {}", label_, state));
    next_line_ = seconds + std::min(seconds, kMostSecondsPerLine);
  }
}

}  // namespace shoal::cli
