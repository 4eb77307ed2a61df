#include "src/cpu/lookahead.hpp"

#include "src/cpu/tiles.hpp"

namespace shoal::cpu {

void Footprint::add(Index element_size, const Nest& box, int track) {
  Nest stretches = track_alone(box, track);
  Index bytes = element_size;
  if (Nest::Axis& densest = stretches.axes[0]; densest.strides[0] * element_size <= kCacheLine) {
    bytes += (densest.extent - 1) * densest.strides[0] * element_size;
    densest.extent = 1;
  }
  const auto note = [&](Index offset) {
    if (count_ < kMaxLines) offsets_[count_++] = offset;
  };
  for (Index i = 0; i < stretches.count() && count_ < kMaxLines; ++i) {
    const Index first = stretches.offsets(i)[0] * element_size;
    for (Index at = 0; at < bytes; at += kCacheLine) note(first + at);
    if (bytes > element_size) note(first + bytes - 1);  // It need not start on a line.
  }
}

}  // namespace shoal::cpu
