#include "src/npy/file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "src/fail.hpp"

namespace shoal::npy {

void fail_with_errno(std::string_view action, std::string_view name, int error) {
  constexpr std::array kUsersErrors{ENOENT, ENOTDIR, EISDIR, EACCES,      EPERM,
                                    EROFS,  ELOOP,   ENXIO,  ENAMETOOLONG};
  const std::string message =
      fmt::format("cannot {} {}: {}", action, name, std::generic_category().message(error));
  if (std::ranges::count(kUsersErrors, error) > 0) fail("npy", "{}", message);
  fail<SystemError>("npy", "{}", message);
}

File::File(int descriptor, std::string&& name) : descriptor_(descriptor), name_(std::move(name)) {}

// O_NONBLOCK keeps a named pipe from blocking before it can be refused.
File::File(const std::string& path, std::string name, int flags, unsigned mode)
    : File(::open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, mode), std::move(name)) {
  const char* const action = (flags & O_ACCMODE) == O_RDONLY ? "read" : "write";
  if (descriptor_ < 0 || ::fstat(descriptor_, &status_) != 0) fail_with_errno(action, name_, errno);
  if (S_ISDIR(status_.st_mode)) fail_with_errno(action, name_, EISDIR);
  if (!S_ISREG(status_.st_mode)) {
    fail("npy", "cannot {} {}: it is a pipe or a device, not a regular file", action, name_);
  }
}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)),
      name_(std::move(other.name_)),
      status_(other.status_) {}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void File::read(std::int64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t done = ::pread(descriptor_, bytes.data(), bytes.size(), offset);
    if (done < 0 && errno == EINTR) continue;
    if (done < 0) fail_with_errno("read", name_, errno);
    if (done == 0) fail("npy", "{} was truncated while it was being read", name_);
    bytes = bytes.subspan(static_cast<std::size_t>(done));
    offset += done;
  }
}

void File::write(std::int64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t done = ::pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) fail_with_errno("write", name_, done < 0 ? errno : EIO);
    bytes = bytes.subspan(static_cast<std::size_t>(done));
    offset += done;
  }
}

bool File::was_modified() const {
  struct stat now{};
  if (::fstat(descriptor_, &now) != 0) fail_with_errno("read", name_, errno);
  return now.st_size != size() || now.st_mtim.tv_sec != status_.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != status_.st_mtim.tv_nsec;
}

void File::extend(std::int64_t bytes) const {
  // Reserving the space takes a third off the time of later writes. Only these two file systems are
  // known to do it without touching every block.
  struct statfs system{};
  const bool reserves = ::fstatfs(descriptor_, &system) == 0 &&
                        (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC);
  if (reserves && ::fallocate(descriptor_, 0, 0, bytes) == 0) return;
  if (errno == ENOSPC && reserves) fail_with_errno("write", name_, errno);
  if (::ftruncate(descriptor_, bytes) != 0) fail_with_errno("write", name_, errno);
}

bool File::try_lock() const {
  return ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void File::sync() const {
  if (::fsync(descriptor_) != 0) fail_with_errno("write", name_, errno);
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_with_errno("write", name_, errno);
}

}  // namespace shoal::npy
