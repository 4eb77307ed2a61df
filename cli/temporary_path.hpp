#pragma once

#include <string>

namespace shoal::cli {

/// Makes the signals that end a program remove every TemporaryPath first, and turns the one for a
/// file size limit into an ordinary failed write.
void remove_temporaries_on_signals();

/// A path that is removed when this object goes, or a signal ends the program.
class TemporaryPath {
 public:
  explicit TemporaryPath(std::string path);
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;
  ~TemporaryPath();

  [[nodiscard]] const std::string& get() const { return path_; }

 private:
  std::string path_;
};

}  // namespace shoal::cli
