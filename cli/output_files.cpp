#include "cli/output_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <random>

#include "distributed/agreement.hpp"
#include "src/fail.hpp"

namespace shoal::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOp = "output";

/// Where writing to `name` would write, even through a link to a file that does not exist yet.
fs::path resolve(const std::string& name) {
  constexpr int kMaxLinks = 40;
  if (name.empty()) fail(kOp, "the name of an output file is empty");
  if (name.starts_with('-')) {
    fail(kOp, "'{0}' is given as an output, but looks like an option; ./{0} names such a file",
         name);
  }
  std::error_code error;
  const fs::file_status status = fs::status(name, error);
  if (fs::is_directory(status)) npy::fail_with_errno("write", name, EISDIR);
  if (fs::is_other(status)) {
    fail(kOp, "cannot write {}: it is a pipe or a device, not a regular file", name);
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    npy::fail_with_errno("write", name, error.value());
  }
  // Renaming would succeed, but a file that its owner has protected should stay as it is.
  if (fs::exists(status) && ::access(name.c_str(), W_OK) != 0) {
    npy::fail_with_errno("write", name, errno);
  }
  fs::path path = fs::absolute(name);
  for (int links = 0; links < kMaxLinks && fs::is_symlink(path, error); ++links) {
    path = path.parent_path() / fs::read_symlink(path);
  }
  const fs::path directory = fs::canonical(path.parent_path(), error);
  if (error) npy::fail_with_errno("write", name, error.value());
  return directory / path.filename();
}

void check_space(const OutputSpec& spec, const fs::path& target) {
  std::error_code error;
  const fs::space_info space = fs::space(target.parent_path(), error);
  const auto needed = static_cast<std::uintmax_t>(spec.array.file_bytes());
  // Some network and user-space file systems report no sizes.
  if (!error && space.capacity > 0 && space.free < needed) {
    fail<SystemError>(kOp, "cannot write {}: it takes {} bytes, but its disk has {} free",
                      spec.path, needed, space.free);
  }
}

/// Gives the new file the owner and permissions of the one that it replaces, as far as allowed.
void inherit_access(const std::string& temporary, const fs::path& target) {
  struct stat old{};
  if (::stat(target.c_str(), &old) != 0) return;
  const char* const path = temporary.c_str();
  const bool same_group = ::chown(path, old.st_uid, old.st_gid) == 0 ||
                          ::chown(path, static_cast<uid_t>(-1), old.st_gid) == 0;
  // Another group must not gain the old one's rights.
  ::chmod(path, old.st_mode & (same_group ? ACCESSPERMS : S_IRWXU | S_IRWXO));
}

}  // namespace

OutputFiles::OutputFiles(const Communicator& comm, std::span<const OutputSpec> specs,
                         std::span<const std::string> inputs)
    : comm_(comm) {
  std::int64_t token = 0;
  const auto draw_token = [&] {
    std::random_device source;
    token = std::uniform_int_distribution<std::int64_t>()(source);
  };
  agree(comm, kOp, "naming", draw_token, {&token, 1});

  // Every rank knows the temporary names, so that any of them can clear up after a killed one.
  agree(comm, kOp, "creating", [&] {
    for (const OutputSpec& spec : specs) {
      const fs::path target = resolve(spec.path);
      for (const Output& earlier : outputs_) {
        if (earlier.target != target) continue;
        fail(kOp, "{} and {} are one file, but each output needs its own", earlier.spec.path,
             spec.path);
      }
      const bool replaces_input = std::ranges::any_of(inputs, [&](const std::string& input) {
        std::error_code absent;
        return fs::equivalent(input, target, absent);
      });
      if (replaces_input && !spec.may_replace_input) {
        fail(kOp, "{} is an input, which the statuses would overwrite", spec.path);
      }
      const std::string name = fmt::format(".shoal-{:x}-{}.tmp", token, outputs_.size());
      outputs_.push_back({spec, target, replaces_input,
                          std::make_unique<TemporaryPath>(target.parent_path() / name)});
    }
    if (comm.rank() == 0) create();
  });

  agree(comm, kOp, "opening", [&] {
    for (Output& output : outputs_) {
      if (output.file) continue;
      try {
        output.file.emplace(output.temporary->get(), output.spec.path, O_WRONLY);
      } catch (const InvalidArgument& error) {
        throw InvalidArgument(fmt::format("{}; all ranks must share its directory", error.what()));
      }
    }
  });
}

void OutputFiles::create() {
  for (Output& output : outputs_) {
    check_space(output.spec, output.target);
    // A replacement is private until it has the old file's permissions.
    const unsigned mode = fs::exists(output.target) ? S_IRUSR | S_IWUSR : DEFFILEMODE;
    output.spec.array.write_header(output.file.emplace(output.temporary->get(), output.spec.path,
                                                       O_WRONLY | O_CREAT | O_EXCL, mode));
  }
}

void OutputFiles::write(std::size_t output, const Box& box, const void* elements) const {
  outputs_[output].spec.array.write(outputs_[output].file.value(), box, elements);
}

void OutputFiles::commit() {
  agree(comm_, kOp, "closing", [&] {
    for (Output& output : outputs_) {
      // A result can be computed again after a power cut, unless its input has gone.
      if (output.replaces_input) output.file.value().sync();
      output.file.value().close();
    }
  });
  agree(comm_, kOp, "renaming", [&] {
    if (comm_.rank() != 0) return;
    // Backwards, so that the first output, which may replace an input, changes last.
    for (auto output = outputs_.rbegin(); output != outputs_.rend(); ++output) {
      inherit_access(output->temporary->get(), output->target);
      if (std::rename(output->temporary->get().c_str(), output->target.c_str()) != 0) {
        npy::fail_with_errno("write", output->spec.path, errno);
      }
    }
  });
}

}  // namespace shoal::cli
