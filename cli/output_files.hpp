#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/signals.hpp"
#include "shoal/distributed/communicator.hpp"
#include "src/npy/array_file.hpp"

namespace shoal::cli {

struct OutputSpec {
  enum class Role : std::uint8_t {
    result,
    /// An input may give way to its result, but hardly to a list of statuses.
    status,
    /// Partial results, kept beside `path` for a later pass, and never given its name.
    scratch,
  };

  std::string path;
  npy::Writer array;
  Role role = Role::result;
};

/// The .npy files that all ranks fill together, and the record of how far they have come. Until
/// commit() they have other names and no header, so a run that fails changes no existing file. They
/// are then removed, unless there is a record to resume from. All but write() is collective.
class OutputFiles {
 public:
  /// Checks the names, and keeps other runs away from them. Creates nothing yet.
  OutputFiles(const Communicator& comm, std::span<const OutputSpec> specs,
              std::span<const std::string> inputs);

  [[nodiscard]] const std::string& record_name() const { return record_name_; }
  /// The text of an earlier run's record, if there is one.
  [[nodiscard]] std::optional<std::string> read_record() const;

  /// Starts new files in place of any that an earlier run left, and returns their token. For
  /// --resume, which has found nothing to carry on, it throws if that could do the work twice.
  std::string start_afresh(bool resumes, bool is_quiet);
  /// Carries on with the files that have this token.
  void reopen(const std::string& token);

  /// `elements` are of the file's type, packed in its order. Any thread may call this.
  void write(std::size_t output, const Box& box, const void* elements) const;

  /// Waits until all that was written is on the disk, and only then stores the record.
  void save(const std::string& record);

  /// What all ranks have written to a scratch file.
  [[nodiscard]] npy::Reader read_back(std::size_t output) const;

  void commit();

 private:
  struct Output {
    OutputSpec spec;
    /// With symbolic links followed.
    std::filesystem::path target;
    std::string partial;
    bool replaces_input;
    std::unique_ptr<TemporaryPath> remover = nullptr;
    /// On rank 0. It outlasts `file`, which must be closed before the rename.
    std::optional<npy::File> lock = std::nullopt;
    std::optional<npy::File> file = std::nullopt;
  };

  void add(const OutputSpec& spec, std::span<const std::string> inputs);
  void check_repeatable() const;
  /// What a partial file has in place of its header.
  [[nodiscard]] std::string mark_of(const Output& output) const;
  /// Throws unless the partial file is this run's.
  [[nodiscard]] npy::File open(const Output& output) const;
  void remove_record() const;
  void remove_on_failure(bool removes);

  Communicator comm_;
  std::vector<Output> outputs_;
  std::string record_path_;
  std::string record_name_;
  std::string token_;
};

}  // namespace shoal::cli
