#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "shoal/device.hpp"

namespace shoal {

struct Gpu {
  Device device;
  std::string name;
  /// The same in every process, which the ordinal need not be.
  std::string uuid;
  std::size_t memory_bytes = 0;
  /// 90 for sm_90.
  int compute_capability = 0;
};

struct Gpus {
  /// By ordinal.
  std::vector<Gpu> found;
  /// If there is none, the reason: no CUDA in this build, no driver, or no device.
  std::string why_none;

  /// The GPU for a process that is number `local_rank` on its node. Throws SystemError if there is
  /// none.
  [[nodiscard]] const Gpu& for_local_rank(int local_rank) const;
};

/// The GPUs that this process can see. Having none is not an error.
Gpus find_gpus();

}  // namespace shoal
