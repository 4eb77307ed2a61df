#include "src/cpu/conv_tiles.hpp"

namespace shoal::cpu {

std::optional<std::size_t> convolve_by_onednn(const Context&, const ConvJob&, std::byte*, bool) {
  return std::nullopt;
}

}  // namespace shoal::cpu
