#pragma once

// Reads and writes boxes of the array in a .npy file. No other part of it is written, and none is
// read but gaps of less than a page.

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "src/npy/file.hpp"
#include "src/npy/header.hpp"
#include "src/tiling.hpp"

namespace shoal::npy {

/// The bytes that one system call moves of a box with these extents.
std::int64_t run_bytes(const Header& header, const Shape& extents);

/// Any number of threads may read at once.
class Reader {
 public:
  explicit Reader(const std::string& path);
  /// For a file that does not have its header yet.
  Reader(File file, const Header& header) : file_(std::move(file)), header_(header) {}

  [[nodiscard]] const Header& header() const { return header_; }
  [[nodiscard]] const File& file() const { return file_; }
  [[nodiscard]] const std::string& name() const { return file_.name(); }

  /// Fills `packed`, which has the layout header().layout(box.extents), with the elements of `box`.
  /// Its dtype is the file's own, or one that convert() takes, and then `unconverted` grows to hold
  /// them on their way. Throws if a value is too large for it.
  void read(const Box& box, const View& packed, std::vector<std::byte>& unconverted) const;

  /// The same elements exactly as the file has them.
  void read_bytes(const Box& box, void* packed) const;

  /// Throws if the file has been written to since it was opened.
  void check_unchanged() const;

 private:
  File file_;
  Header header_;
};

/// Any number of writers may each fill their own boxes of one file.
class Writer {
 public:
  Writer(ScalarType type, const Shape& shape, bool fortran_order = false);

  [[nodiscard]] const Header& header() const { return header_; }
  [[nodiscard]] std::int64_t file_bytes() const {
    return header_.data_offset + header_.data_bytes();
  }

  void write_header(const File& file) const;
  /// `elements` are of the file's type, packed in its order.
  void write(const File& file, const Box& box, const void* elements) const;

 private:
  Header header_;
};

}  // namespace shoal::npy
