#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "shoal/device.hpp"

namespace shoal {

/// The sets of CPU kernels that a build holds.
enum class InstructionSet : std::uint8_t { avx512, avx2, neon, baseline };

std::string_view name_of(InstructionSet set);

/// Those that this processor can run, best first.
std::vector<InstructionSet> supported_instruction_sets();

/// Whose kernels a GPU runs, where both exist. On a CPU, the sizes alone decide.
enum class Algorithm : std::uint8_t {
  /// shoal's own where they have been measured to be faster, and the vendor's elsewhere.
  automatic,
  /// cuBLAS and cuSOLVER.
  vendor,
  /// shoal's own, at the sizes that they cover.
  native,
};

std::string_view name_of(Algorithm algorithm);

struct ContextOptions {
  /// Device::cuda() without an ordinal is the calling thread's current GPU.
  Device device = {};
  /// The cudaStream_t on which a CUDA context queues its work. Null is CUDA's default stream.
  void* stream = nullptr;
  /// Makes a CUDA context create a stream instead, which overlaps with all others.
  bool own_stream = false;
  /// The most CPU threads that a call uses. 0 follows the caller's OpenMP setting at each call.
  int threads = 0;
  /// The best that the processor has, unless given.
  std::optional<InstructionSet> instruction_set = std::nullopt;
  Algorithm algorithm = Algorithm::automatic;
};

class Backend;

/// Where ops run, and the scratch memory that they reuse. Use it from one thread at a time.
class Context {
 public:
  Context();
  /// Throws SystemError if the device cannot be used.
  explicit Context(const ContextOptions& options);
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  [[nodiscard]] Device device() const { return options_.device; }
  [[nodiscard]] void* stream() const { return options_.stream; }
  [[nodiscard]] int threads() const;
  [[nodiscard]] InstructionSet instruction_set() const { return instruction_set_; }
  [[nodiscard]] Algorithm algorithm() const { return options_.algorithm; }

  /// Waits for all work queued through this context. CPU calls are complete when they return.
  void synchronize();

  /// Makes calls use the caller's memory on device(), at any alignment, and allocate none. A call
  /// that needs more throws; workspace_size() gives its need. An empty span undoes this.
  void set_workspace(std::span<std::byte> memory);
  [[nodiscard]] bool has_supplied_workspace() const { return !supplied_workspace_.empty(); }

  /// For kernels: `bytes` of aligned scratch, valid until the next request.
  std::byte* acquire_workspace(std::string_view op, std::size_t bytes);

  /// What set_workspace() must be given for acquire_workspace(bytes) to succeed.
  static std::size_t padded_workspace_size(std::size_t bytes);

  [[nodiscard]] Backend& backend() const { return *backend_; }

 private:
  ContextOptions options_;
  InstructionSet instruction_set_;
  std::unique_ptr<Backend> backend_;
  std::span<std::byte> supplied_workspace_;
};

}  // namespace shoal
