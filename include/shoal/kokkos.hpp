#pragma once

// Kokkos views in and out, without copies. Header-only, and limited to what Kokkos 3.4 to 5.x
// share.

#include <Kokkos_Core.hpp>
#include <Kokkos_DynRankView.hpp>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

#include "shoal/shoal.hpp"

namespace shoal {

template <>
struct DTypeOf<Kokkos::complex<float>> : DTypeConstant<DType::complex64> {};
template <>
struct DTypeOf<Kokkos::complex<double>> : DTypeConstant<DType::complex128> {};

namespace detail {

template <class Space>
inline constexpr bool kHostCanAccess =
    static_cast<bool>(Kokkos::SpaceAccessibility<Kokkos::HostSpace, Space>::accessible);

/// Memory belongs to the device that Kokkos computes on it with: CudaUVMSpace to the GPU, and
/// CudaHostPinnedSpace to the CPU.
template <class MemorySpace>
constexpr Device device_of() {
#ifdef KOKKOS_ENABLE_CUDA
  if constexpr (std::is_same_v<typename MemorySpace::execution_space, Kokkos::Cuda>) {
    return Device::cuda();
  } else
#endif
  {
    static_assert(kHostCanAccess<MemorySpace>, "shoal takes host and CUDA memory only");
    return Device::cpu();
  }
}

template <class Array>
ViewOf<typename Array::value_type> view_of_kokkos(const Array& array, int rank) {
  using ArrayLayout = typename Array::array_layout;
  static_assert(std::is_same_v<ArrayLayout, Kokkos::LayoutLeft> ||
                    std::is_same_v<ArrayLayout, Kokkos::LayoutRight> ||
                    std::is_same_v<ArrayLayout, Kokkos::LayoutStride>,
                "shoal takes LayoutLeft, LayoutRight and LayoutStride views only");
  // Kokkos writes the span after the strides.
  std::array<std::int64_t, kMaxRank + 1> steps{};
  array.stride(steps.data());
  Shape shape;
  Strides strides;
  for (int axis = 0; axis < rank; ++axis) {
    shape.push_back(static_cast<std::int64_t>(array.extent(axis)));
    strides.push_back(steps[static_cast<std::size_t>(axis)]);
  }
  return shoal::view(array.data(), shape, strides, device_of<typename Array::memory_space>());
}

[[noreturn]] inline void refuse_as_view(const ConstView& tensor, const std::string& reason) {
  throw InvalidArgument("shoal::as_view: the tensor is " + std::string(name_of(tensor.dtype())) +
                        " " + to_string(tensor.shape()) + " on " + to_string(tensor.device()) +
                        ", but " + reason);
}

/// Throws unless a Kokkos view of type Result can describe `tensor`.
template <class Result>
void check_as_view(const ConstView& tensor) {
  using Value = typename Result::value_type;
  constexpr int kRank = static_cast<int>(Result::rank);
  constexpr Device kDevice = device_of<typename Result::memory_space>();
  const auto refuse = [&](const std::string& reason) { refuse_as_view(tensor, reason); };
  if (tensor.dtype() != kDTypeOf<Value>) {
    refuse("the view holds " + std::string(name_of(kDTypeOf<Value>)));
  }
  if (tensor.rank() != kRank) refuse("the view has rank " + std::to_string(kRank));
  if (tensor.device().kind != kDevice.kind) refuse("the view is on " + to_string(kDevice));
  for (int axis = static_cast<int>(Result::rank_dynamic); axis < kRank; ++axis) {
    const auto fixed = static_cast<std::int64_t>(Result::static_extent(axis));
    if (tensor.shape()[axis] != fixed) {
      refuse("the view fixes axis " + std::to_string(axis) + " at " + std::to_string(fixed));
    }
  }
  if (tensor.count() == 0) return;
  for (int axis = 0; axis < kRank; ++axis) {
    if (tensor.strides()[axis] < 0 && tensor.shape()[axis] > 1) {
      refuse("has strides " + to_string(tensor.strides()) + ", and Kokkos takes no negative ones");
    }
  }
  // Some builds align Kokkos::complex to twice what std::complex has.
  if (reinterpret_cast<std::uintptr_t>(tensor.data()) % alignof(Value) != 0) {
    refuse("its address is not a multiple of " + std::to_string(alignof(Value)));
  }
}

}  // namespace detail

template <class Data, class... Properties>
  requires Element<typename Kokkos::View<Data, Properties...>::value_type>
struct ViewAdapter<Kokkos::View<Data, Properties...>> {
  using Array = Kokkos::View<Data, Properties...>;
  static auto view(const Array& array) {
    return detail::view_of_kokkos(array, static_cast<int>(Array::rank));
  }
};

template <Element Value, class... Properties>
struct ViewAdapter<Kokkos::DynRankView<Value, Properties...>> {
  static auto view(const Kokkos::DynRankView<Value, Properties...>& array) {
    return detail::view_of_kokkos(array, static_cast<int>(array.rank()));
  }
};

/// A context that computes where `space` does: on a Cuda instance's device and stream, or on as
/// many CPU threads as a host space has. Kokkos::Serial has one, since such programs tend to run a
/// rank on every core; a plain Context uses all OpenMP threads on the same views.
template <class ExecutionSpace>
  requires(Kokkos::is_execution_space<ExecutionSpace>::value)
Context context_for(const ExecutionSpace& space) {
#ifdef KOKKOS_ENABLE_CUDA
  if constexpr (std::is_same_v<ExecutionSpace, Kokkos::Cuda>) {
    return Context({.device = Device::cuda(space.cuda_device()), .stream = space.cuda_stream()});
  } else
#endif
  {
    static_assert(detail::kHostCanAccess<typename ExecutionSpace::memory_space>,
                  "shoal runs on host and CUDA execution spaces only");
    return Context({.threads = static_cast<int>(space.concurrency())});
  }
}

template <class Data, class Space = Kokkos::DefaultExecutionSpace::memory_space>
using KokkosView =
    Kokkos::View<Data, Kokkos::LayoutStride, Space, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

/// The same memory as a Kokkos view, such as as_view<double***>(tensor). It owns nothing, so keep
/// the tensor. Throws on a wrong type, rank, fixed extent or space, and on negative strides.
template <class Data, class Space = Kokkos::DefaultExecutionSpace::memory_space>
KokkosView<Data, Space> as_view(
    const ViewOf<typename KokkosView<Data, Space>::value_type>& tensor) {
  using Result = KokkosView<Data, Space>;
  detail::check_as_view<Result>(tensor);
  Kokkos::LayoutStride layout;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const std::int64_t stride = tensor.strides()[axis];
    layout.dimension[axis] = static_cast<std::size_t>(tensor.shape()[axis]);
    // A negative stride that passed the check is never stepped along.
    layout.stride[axis] = static_cast<std::size_t>(stride < 0 ? 1 : stride);
  }
  return Result(static_cast<typename Result::value_type*>(tensor.data()), layout);
}

}  // namespace shoal
