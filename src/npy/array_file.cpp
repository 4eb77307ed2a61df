#include "src/npy/array_file.hpp"

#include <fcntl.h>

#include <algorithm>

#include "src/fail.hpp"
#include "src/scalar.hpp"

namespace shoal::npy {
namespace {

/// The file's `place`th axis, counting from the contiguous one.
int axis_at(const Header& header, int place) {
  return header.fortran_order ? place : header.shape.rank() - 1 - place;
}

/// Calls `transfer(offset in the file, bytes)` for each contiguous run of a packed box.
template <class Byte, class Transfer>
void for_each_run(const Header& header, const Box& box, Byte* packed, const Transfer& transfer) {
  const Index total = box.extents.count() * header.type.bytes;
  if (total == 0) return;
  const Layout whole = header.layout(header.shape);
  const Index first = whole.offset(box.origin);
  const Index length = run_bytes(header, box.extents);
  for (Index done = 0; done < total; done += length) {
    Index element = first;
    Index rest = done / header.type.bytes;
    for (int place = 0; rest > 0; ++place) {
      const int axis = axis_at(header, place);
      element += rest % box.extents[axis] * whole.stride(axis);
      rest /= box.extents[axis];
    }
    transfer(header.data_offset + element * header.type.bytes,
             std::span(packed + done, static_cast<std::size_t>(length)));
  }
}

/// The extents widened to close the gaps between runs, if those cost less to read than to skip.
Shape without_short_gaps(const Header& header, Shape extents) {
  // A system call takes as long as copying this much.
  constexpr Index kShortPitch = 2 << 10;
  Index pitch = header.type.bytes;
  for (int place = 0; place + 1 < extents.rank(); ++place) {
    const int axis = axis_at(header, place);
    pitch *= header.shape[axis];
    if (pitch <= kShortPitch) extents[axis] = header.shape[axis];
  }
  return extents;
}

Header read_header(const File& file) {
  std::string start(static_cast<std::size_t>(std::min(file.size(), kMaxHeaderBytes)), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  return parse_header(file.name(), start, file.size());
}

}  // namespace

Index run_bytes(const Header& header, const Shape& extents) {
  Index bytes = header.type.bytes;
  for (int place = 0; place < extents.rank(); ++place) {
    const int axis = axis_at(header, place);
    bytes *= extents[axis];
    if (extents[axis] != header.shape[axis]) break;
  }
  return bytes;
}

Reader::Reader(const std::string& path)
    : file_(path, path, O_RDONLY), header_(read_header(file_)) {}

void Reader::read(const Box& box, const View& packed, std::vector<std::byte>& unconverted) const {
  const bool converts = header_.type != scalar_type_of(packed.dtype());
  const auto size = static_cast<std::size_t>(packed.count() * header_.type.bytes);
  if (converts) unconverted.resize(std::max(size, unconverted.size()));
  std::byte* const elements =
      converts ? unconverted.data() : static_cast<std::byte*>(packed.data());
  read_bytes(box, elements);
  if (header_.swapped) swap_bytes(header_.type, {elements, size});
  if (converts && !convert(header_.type, elements, packed)) {
    fail("npy", "{} holds a value that is too large for {}", name(), name_of(packed.dtype()));
  }
}

void Reader::check_unchanged() const {
  if (file_.was_modified()) fail("npy", "{} was changed while it was being read", name());
}

void Reader::read_bytes(const Box& box, void* packed) const {
  auto* const elements = static_cast<std::byte*>(packed);
  constexpr Index kWindowBytes = 64 << 10;
  const Index widened = run_bytes(header_, without_short_gaps(header_, box.extents));
  if (widened == run_bytes(header_, box.extents)) {
    for_each_run(header_, box, elements,
                 [&](Index offset, std::span<std::byte> run) { file_.read(offset, run); });
    return;
  }
  // Offsets only rise, so runs are picked out of a window that slides along the file.
  std::vector<std::byte> window;
  Index start = 0;
  for_each_run(header_, box, elements, [&](Index offset, std::span<std::byte> run) {
    if (offset + std::ssize(run) > start + std::ssize(window)) {
      start = offset;
      window.resize(
          static_cast<std::size_t>(std::min({kWindowBytes, widened, file_.size() - start})));
      file_.read(start, window);
    }
    std::copy_n(window.begin() + (offset - start), run.size(), run.begin());
  });
}

Writer::Writer(ScalarType type, const Shape& shape, bool fortran_order)
    : header_{.type = type,
              .shape = shape,
              .fortran_order = fortran_order,
              .data_offset = std::ssize(format_header(type, shape, fortran_order))} {}

void Writer::write_header(const File& file) const {
  const std::string text = format_header(header_.type, header_.shape, header_.fortran_order);
  file.write(0, std::as_bytes(std::span(text)));
}

void Writer::write(const File& file, const Box& box, const void* elements) const {
  for_each_run(header_, box, static_cast<const std::byte*>(elements),
               [&](Index offset, std::span<const std::byte> run) { file.write(offset, run); });
}

}  // namespace shoal::npy
