#include <algorithm>
#include <cstdint>
#include <cstring>

#include "solvers/blocks/move.hpp"
#include "src/cpu/prefetch.hpp"

namespace shoal::cpu {

void move_blocks(const BlockMove& move) {
  const Index step = move.stride * move.element_size;
  const Index bytes = move.length * move.element_size;
  const Index piece = move.stride == 1 ? bytes : move.element_size;
  // The hardware cannot know where the next blocks are.
  const Index ahead = ceil_div(kStreamDistance, bytes + kCacheLine);
  for (Index i = -ahead; i < move.count; ++i) {
    if (i + ahead < move.count && move.stride == 1) {
      const auto next =
          reinterpret_cast<std::uintptr_t>(move.scattered + move.offsets[i + ahead] * step);
      const std::uintptr_t end = next + std::min(bytes, kStreamDistance);
      for (std::uintptr_t line = next - next % kCacheLine; line < end; line += kCacheLine)
        prefetch_line(line);
    }
    if (i < 0) continue;
    for (Index done = 0, element = 0; done < bytes; done += piece, ++element) {
      std::byte* const scattered = move.scattered + (move.offsets[i] + element) * step;
      std::byte* const packed = move.packed + i * bytes + done;
      std::memcpy(move.gathers ? packed : scattered, move.gathers ? scattered : packed, piece);
    }
  }
}

}  // namespace shoal::cpu
