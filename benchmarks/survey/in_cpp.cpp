#include <Kokkos_Core.hpp>
#include <complex>
#include <memory>
#include <tuple>

#include "benchmarks/survey/interfaces.hpp"
#include "shoal/distributed/ops.hpp"
#include "shoal/kokkos.hpp"

namespace survey {
namespace {

using Adapt = std::function<shoal::View()>;

/// Holds the operand as a Kokkos view, and adapts that anew at each call.
template <class T>
Adapt held_by_kokkos(const shoal::View& operand) {
  Kokkos::LayoutStride layout;
  for (int axis = 0; axis < shoal::kMaxRank; ++axis) {
    const bool exists = axis < operand.rank();
    layout.dimension[axis] = exists ? operand.shape()[axis] : KOKKOS_INVALID_INDEX;
    layout.stride[axis] = exists ? operand.strides()[axis] : KOKKOS_INVALID_INDEX;
  }
  const Kokkos::DynRankView<T, Kokkos::LayoutStride, Kokkos::HostSpace, Kokkos::MemoryUnmanaged>
      array(operand.data_as<T>(), layout);
  return [array] { return shoal::View(array); };
}

Adapt held_by_kokkos(const shoal::View& operand) {
  constexpr std::array kByDType{held_by_kokkos<bool>,
                                held_by_kokkos<std::int8_t>,
                                held_by_kokkos<std::uint8_t>,
                                held_by_kokkos<std::int32_t>,
                                held_by_kokkos<std::int64_t>,
                                held_by_kokkos<float>,
                                held_by_kokkos<double>,
                                held_by_kokkos<Kokkos::complex<float>>,
                                held_by_kokkos<Kokkos::complex<double>>};
  return kByDType.at(static_cast<std::size_t>(operand.dtype()))(operand);
}

}  // namespace

Run through_cpp(shoal::Context& ctx, const Workload& work) {
  return [&] { shoal::apply(ctx, work.op, work.inputs, work.outputs, work.options); };
}

Run through_kokkos(shoal::Context& ctx, const Workload& work) {
  std::vector<Adapt> arrays;
  arrays.reserve(work.operands.size());
  for (const shoal::View& operand : work.operands) arrays.push_back(held_by_kokkos(operand));
  return [&ctx, &work, arrays, inputs = work.inputs, outputs = work.outputs]() mutable {
    auto array = arrays.begin();
    for (shoal::ConstView& input : inputs) input = (*array++)();
    for (shoal::View& output : outputs) output = (*array++)();
    shoal::apply(ctx, work.op, inputs, outputs, work.options);
  };
}

Run through_sharded(shoal::Context& ctx, const Workload& work) {
  const shoal::Communicator comm(ctx);
  std::vector<shoal::Sharded> operands;
  for (const shoal::View& operand : work.operands) {
    const bool has_batch = operand.rank() > 0 && operand.shape()[0] == work.inputs[0].shape()[0];
    operands.push_back(has_batch ? shoal::Sharded::from_local(comm, operand)
                                 : shoal::Sharded::replicated(comm, operand));
  }
  return [&work, operands] {
    const std::span all(operands);
    shoal::apply(work.op, all.first(work.inputs.size()), all.last(work.outputs.size()),
                 work.options);
  };
}

}  // namespace survey
