#pragma once

// Reads and writes boxes of the array in a .npy file. No other part of it is written, and none is
// read but gaps of less than a page.

#include <cstddef>
#include <string>
#include <vector>

#include "src/npy/file.hpp"
#include "src/npy/header.hpp"
#include "src/tiling.hpp"

namespace shoal::npy {

/// The bytes that one system call moves of a box with these extents.
std::int64_t run_bytes(const Header& header, const Shape& extents);

class Reader {
 public:
  explicit Reader(const std::string& path);

  [[nodiscard]] const Header& header() const { return header_; }
  [[nodiscard]] const std::string& name() const { return file_.name(); }

  /// Fills `memory` with the elements of `box` as `dtype`, packed in the file's order. `dtype` is
  /// the file's own, or one that convert() takes. Throws if a value is too large for it.
  View read(const Box& box, DType dtype, void* memory);

 private:
  void read_runs(const Box& box, std::byte* elements);

  File file_;
  Header header_;
  std::vector<std::byte> unconverted_;
};

/// Writes a row-major array. Any number of writers may each fill their own boxes of one file.
class Writer {
 public:
  Writer(ScalarType type, const Shape& shape);

  [[nodiscard]] const Header& header() const { return header_; }
  [[nodiscard]] std::int64_t file_bytes() const {
    return header_.data_offset + header_.data_bytes();
  }

  void write_header(const File& file) const;
  /// `elements` are of the file's type, packed row-major.
  void write(const File& file, const Box& box, const void* elements) const;

 private:
  Header header_;
};

}  // namespace shoal::npy
