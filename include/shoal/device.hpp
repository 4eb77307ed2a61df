#pragma once

#include <cstdint>
#include <string>

namespace shoal {

enum class DeviceKind : std::uint8_t { cpu, cuda };

/// Where memory lives, or where a Context computes.
struct Device {
  /// The index of a view whose GPU is not known, as with Kokkos: it suits any CUDA context.
  static constexpr int kAnyIndex = -1;

  DeviceKind kind = DeviceKind::cpu;
  int index = 0;

  static constexpr Device cpu() { return {}; }
  static constexpr Device cuda(int ordinal = kAnyIndex) { return {DeviceKind::cuda, ordinal}; }

  /// Whether code that runs here may use memory on `memory`.
  [[nodiscard]] constexpr bool can_access(Device memory) const {
    return kind == memory.kind && (index == memory.index || memory.index == kAnyIndex);
  }

  friend constexpr bool operator==(Device, Device) = default;
};

/// "cpu", "cuda" or "cuda:1".
std::string to_string(Device device);

}  // namespace shoal
