#pragma once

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
  /// When it was opened.
  [[nodiscard]] std::int64_t size() const { return size_; }

  void read(std::int64_t offset, std::span<std::byte> bytes) const;
  void write(std::int64_t offset, std::span<const std::byte> bytes) const;

  /// Waits until what was written is on the disk.
  void sync() const;
  /// Some file systems report a failed write only now.
  void close();

 private:
  File(int descriptor, std::string&& name);

  int descriptor_;
  std::string name_;
  std::int64_t size_ = 0;
};

}  // namespace shoal::npy
