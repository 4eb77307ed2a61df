// The header of a .npy file.

#include <string>

#include "src/npy/header.hpp"
#include "tests/fuzz/target.hpp"

namespace shoal::fuzz {
namespace {

void try_file(std::string_view start, std::int64_t file_bytes) {
  npy::Header header;
  try {
    header = npy::parse_header("a.npy", start, file_bytes);
  } catch (const InvalidArgument& error) {
    require(std::string_view(error.what()).starts_with("shoal::npy: a.npy "), "names the file");
    return;
  }
  require(header.data_bytes() <= file_bytes - header.data_offset, "the data is inside the file");
  require(header.layout(header.shape).count() == header.shape.count(), "it has a layout");
  const std::string text = npy::format_header(header.type, header.shape, header.fortran_order);
  const npy::Header again = npy::parse_header("a.npy", text, INT64_MAX);
  require(again.type == header.type && again.shape == header.shape &&
              again.fortran_order == header.fortran_order && again.data_offset == std::ssize(text),
          "it is written as it was read");
}

}  // namespace

void try_input(std::string_view input) {
  try_file(input.substr(0, npy::kMaxHeaderBytes), std::ssize(input));
  // As the start of a file that has room for any shape.
  static std::string start;
  start.assign(input).resize(npy::kMaxHeaderBytes, ' ');
  try_file(start, INT64_MAX);
}

}  // namespace shoal::fuzz
