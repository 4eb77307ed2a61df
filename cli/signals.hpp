#pragma once

#include <cstddef>
#include <string>

namespace shoal::cli {

/// From now on SIGTERM and SIGUSR1 only ask for a stop, the other signals that end a program remove
/// every TemporaryPath first, and a file size limit gives an ordinary failed write.
void catch_signals();

[[nodiscard]] bool stop_was_requested();

/// For work that cannot be resumed: a request to stop, even an earlier one, ends the program.
void end_on_stop_requests();

/// The most that can exist at once. Each is an output, which also holds two open files.
inline constexpr std::size_t kMaxTemporaryPaths = 256;

/// A path that is removed when this object goes, or a signal ends the program.
class TemporaryPath {
 public:
  explicit TemporaryPath(std::string path);
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;
  ~TemporaryPath();

  /// Leaves the path alone after all.
  void keep();

 private:
  std::string path_;
};

}  // namespace shoal::cli
