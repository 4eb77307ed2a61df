#include <fmt/format.h>

#include <array>
#include <bit>

#include "shoal/gpu.hpp"
#include "src/cuda/runtime.hpp"

namespace shoal {

Gpus find_gpus() {
  Gpus gpus;
  const int count = cuda::count_gpus(gpus.why_none);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    cudaDeviceProp properties{};
    cuda::check(cudaGetDeviceProperties(&properties, ordinal), "read a GPU's properties");
    const auto uuid = std::bit_cast<std::array<unsigned char, sizeof(cudaUUID_t)>>(properties.uuid);
    gpus.found.push_back({Device::cuda(ordinal), properties.name,
                          fmt::format("{:02x}", fmt::join(uuid, "")), properties.totalGlobalMem,
                          10 * properties.major + properties.minor});
  }
  return gpus;
}

}  // namespace shoal
