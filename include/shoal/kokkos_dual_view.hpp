#pragma once

// A Kokkos::DualView as a Mirrored tensor.

#include <Kokkos_DualView.hpp>
#include <memory>
#include <optional>

#include "shoal/kokkos.hpp"
#include "shoal/mirrored.hpp"

namespace shoal {
namespace detail {

template <class Dual>
class DualViewRecord final : public Mirrored::Record {
 public:
  explicit DualViewRecord(const Dual& dual) : dual_(dual) {}

  [[nodiscard]] std::optional<Mirrored::Side> stale() const override {
    if (dual_.need_sync_host()) return Mirrored::Side::host;
    if (dual_.need_sync_device()) return Mirrored::Side::device;
    return std::nullopt;
  }

  void set_stale(std::optional<Mirrored::Side> side) override {
    dual_.clear_sync_state();
    if (side == Mirrored::Side::host) dual_.modify_device();
    if (side == Mirrored::Side::device) dual_.modify_host();
  }

 private:
  Dual dual_;
};

}  // namespace detail

/// Shares the memory and the flags of a DualView, so calls on either keep the other right.
template <class... Arguments>
Mirrored mirrored(Context& ctx, const Kokkos::DualView<Arguments...>& dual) {
  const Tensor host(dual.view_host());
  // The host's side of a managed DualView is device memory too.
  const View on_host(host.view().data(), host.dtype(), host.layout(), Device::cpu());
  return {ctx, Tensor(on_host), Tensor(dual.view_device()),
          std::make_shared<detail::DualViewRecord<Kokkos::DualView<Arguments...>>>(dual)};
}

}  // namespace shoal
