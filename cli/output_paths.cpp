#include "cli/output_paths.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "src/fail.hpp"
#include "src/npy/file.hpp"

namespace shoal::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOp = "output";

}  // namespace

fs::path resolve_output(const std::string& name) {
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

std::string beside(const fs::path& target, std::string_view purpose) {
  constexpr std::size_t kLongestStem = 200;
  std::string stem = target.filename();
  if (stem.size() > kLongestStem) {
    // The digest keeps long names apart. Unlike std::hash, it is the same in every build.
    std::uint64_t digest = 0;
    for (const unsigned char byte : stem) digest = digest * 1000003 + byte;
    std::size_t length = kLongestStem;
    while (length > 0 && (stem[length] & 0xC0) == 0x80) --length;  // Not inside a character.
    stem = fmt::format("{}-{:x}", stem.substr(0, length), digest);
  }
  return target.parent_path() / fmt::format("{}.shoal-{}", stem, purpose);
}

void check_space(const std::string& name, const fs::path& target, std::int64_t bytes) {
  std::error_code error;
  const fs::space_info space = fs::space(target.parent_path(), error);
  const auto needed = static_cast<std::uintmax_t>(bytes);
  // Some network and user-space file systems report no sizes.
  if (!error && space.capacity > 0 && space.free < needed) {
    fail<SystemError>(kOp, "cannot write {}: it takes {} bytes, but its disk has {} free", name,
                      needed, space.free);
  }
}

void inherit_access(const std::string& temporary, const fs::path& target) {
  struct stat old{};
  if (::stat(target.c_str(), &old) != 0) return;
  const char* const path = temporary.c_str();
  const bool same_group = ::chown(path, old.st_uid, old.st_gid) == 0 ||
                          ::chown(path, static_cast<uid_t>(-1), old.st_gid) == 0;
  // Another group must not gain the old one's rights.
  ::chmod(path, old.st_mode & (same_group ? ACCESSPERMS : S_IRWXU | S_IRWXO));
}

}  // namespace shoal::cli
