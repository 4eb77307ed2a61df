#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>

#include "src/scalar.hpp"

namespace shoal {

/// What a backend has prepared for a plan's weights, and keeps for as long as those.
class KeptKernels {
 public:
  /// All that a kernel depends on besides the plan.
  using Key = std::array<Index, 15>;

  /// `make` returns a shared_ptr, which may be null, and is called only once for a key.
  template <class Kernel, class Make>
  std::shared_ptr<const Kernel> get(const Key& key, const Make& make) {
    const std::scoped_lock lock(mutex_);
    auto found = kernels_.find(key);
    if (found == kernels_.end()) found = kernels_.emplace(key, make()).first;
    return std::static_pointer_cast<const Kernel>(found->second);
  }

 private:
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<const void>> kernels_;
};

}  // namespace shoal
