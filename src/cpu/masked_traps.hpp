#pragma once

#include <cfenv>

namespace shoal::cpu {

/// Masks this thread's floating-point traps while it lives. Kernels compute with infinities and NaN
/// on the way to a status, and in lanes whose results are dropped.
class MaskedTraps {
 public:
  MaskedTraps() : had_traps_(fegetexcept() > 0) {
    if (had_traps_) std::feholdexcept(&saved_);
  }
  MaskedTraps(const MaskedTraps&) = delete;
  MaskedTraps& operator=(const MaskedTraps&) = delete;
  ~MaskedTraps() {
    if (had_traps_) std::fesetenv(&saved_);
  }

 private:
  bool had_traps_;
  std::fenv_t saved_ = {};
};

}  // namespace shoal::cpu
