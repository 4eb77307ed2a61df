#pragma once

// The same test bodies run on the CPU, and with SHOAL_TEST_DEVICE=cuda on a GPU or, in programs
// that are linked against it, on the simulated device.

#include "shoal/device.hpp"

namespace shoal::test {

Device tested_device();

inline bool tests_cuda() { return tested_device().kind == DeviceKind::cuda; }

/// Whether that device is the simulated one, which is slow.
bool is_simulated();

/// The exit status that CTest takes for "skipped".
inline constexpr int kSkipped = 77;

/// Whether a GPU is to be tested and there is none. If so, it prints the reason.
bool lacks_device();

}  // namespace shoal::test
