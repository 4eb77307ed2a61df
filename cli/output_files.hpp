#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/temporary_path.hpp"
#include "shoal/distributed/communicator.hpp"
#include "src/npy/array_file.hpp"

namespace shoal::cli {

struct OutputSpec {
  std::string path;
  npy::Writer array;
  /// An input may give way to its result, but hardly to a list of statuses.
  bool may_replace_input = true;
};

/// The .npy files that all ranks fill together. They have temporary names until commit(), so a run
/// that fails changes no existing file and leaves no new one.
class OutputFiles {
 public:
  /// Collective.
  OutputFiles(const Communicator& comm, std::span<const OutputSpec> specs,
              std::span<const std::string> inputs);

  /// `elements` are of the file's type, packed row-major.
  void write(std::size_t output, const Box& box, const void* elements) const;

  /// Collective.
  void commit();

 private:
  struct Output {
    OutputSpec spec;
    /// With symbolic links followed.
    std::filesystem::path target;
    bool replaces_input;
    std::unique_ptr<TemporaryPath> temporary;
    std::optional<npy::File> file = std::nullopt;
  };

  void create();

  Communicator comm_;
  std::vector<Output> outputs_;
};

}  // namespace shoal::cli
