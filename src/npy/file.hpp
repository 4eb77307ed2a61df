#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace shoal::npy {

/// Throws "cannot <action> <name>: <errno's text>". It is InvalidArgument if the user can put it
/// right by naming another file, and SystemError otherwise.
[[noreturn]] void fail_with_errno(std::string_view action, std::string_view name, int error);

/// An open regular file, read and written at explicit offsets so that ranks can share it.
class File {
 public:
  /// `flags` and `mode` are those of open(2). Messages call the file `name`.
  File(const std::string& path, std::string name, int flags, unsigned mode = 0);
  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  [[nodiscard]] const std::string& name() const { return name_; }
  /// These two are as when it was opened. Unlike the time of modification, which programs may set,
  /// the time of the last change only goes forward.
  [[nodiscard]] std::int64_t size() const { return status_.st_size; }
  [[nodiscard]] timespec changed() const { return status_.st_ctim; }
  /// Since then.
  [[nodiscard]] bool was_modified() const;

  void read(std::int64_t offset, std::span<std::byte> bytes) const;
  void write(std::int64_t offset, std::span<const std::byte> bytes) const;

  /// Makes the file so long, without writing it.
  void extend(std::int64_t bytes) const;

  /// False if another open file holds the lock, which ends on closing. True where there are no
  /// locks.
  [[nodiscard]] bool try_lock() const;

  /// Waits until what was written is on the disk.
  void sync() const;
  /// Some file systems report a failed write only now.
  void close();

 private:
  File(int descriptor, std::string&& name);

  int descriptor_;
  std::string name_;
  struct stat status_{};
};

}  // namespace shoal::npy
