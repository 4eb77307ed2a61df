#include "tests/support/device.hpp"

#include <cstdlib>
#include <iostream>
#include <string_view>

#include "shoal/gpu.hpp"

namespace shoal::test {

Device tested_device() {
  const char* const name = std::getenv("SHOAL_TEST_DEVICE");
  return name != nullptr && std::string_view(name) == "cuda" ? Device::cuda() : Device::cpu();
}

bool is_simulated() {
  static const Gpus gpus = tests_cuda() ? find_gpus() : Gpus{};
  return !gpus.found.empty() && gpus.found.front().name.starts_with("simulated");
}

bool lacks_device() {
  if (!tests_cuda()) return false;
  const Gpus gpus = find_gpus();
  if (gpus.found.empty()) std::cout << "Skipped: " << gpus.why_none << '\n';
  return gpus.found.empty();
}

}  // namespace shoal::test
