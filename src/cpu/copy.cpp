#include "src/cpu/copy.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdlib>
#include <cstring>

#include "src/loop_nest.hpp"

namespace shoal::cpu {
namespace {

constexpr int kFrom = 0;
constexpr int kTo = 1;
constexpr Index kBytesPerThread = 1 << 20;

/// Copies `inner` by `outer` elements of `Size` bytes. Strides are in bytes.
template <std::size_t Size>
void copy_block(const std::byte* from, std::byte* to, LoopNest::Axis inner, LoopNest::Axis outer) {
  const bool contiguous = inner.strides[kFrom] == Size && inner.strides[kTo] == Size;
  for (Index j = 0; j < outer.extent; ++j) {
    const std::byte* source = from + j * outer.strides[kFrom];
    std::byte* target = to + j * outer.strides[kTo];
    if (contiguous) {
      std::memcpy(target, source, static_cast<std::size_t>(inner.extent) * Size);
      continue;
    }
    for (Index i = 0; i < inner.extent; ++i) {
      std::memcpy(target + i * inner.strides[kTo], source + i * inner.strides[kFrom], Size);
    }
  }
}

auto block_copier(std::size_t size) {
  constexpr std::array kByPowerOfTwo{&copy_block<1>, &copy_block<2>, &copy_block<4>, &copy_block<8>,
                                     &copy_block<16>};
  return kByPowerOfTwo.at(std::countr_zero(size));
}

}  // namespace

void copy(const Context& ctx, const ConstView& from, const View& to) {
  const auto size = static_cast<Index>(size_of(from.dtype()));
  LoopNest nest;
  for (int axis = 0; axis < from.rank(); ++axis) {
    nest.add_axis({from.shape()[axis], {from.strides()[axis] * size, to.strides()[axis] * size}},
                  kTo);
  }
  // Blocks span the densest axis of each side, so that both use whole cache lines.
  const LoopNest::Axis inner = nest.take_densest_axis(kTo);
  const LoopNest::Axis outer = nest.take_densest_axis(kFrom);
  const bool transposes =
      outer.extent > 1 && std::abs(outer.strides[kFrom]) < std::abs(inner.strides[kFrom]);
  const Index inner_step = std::min(inner.extent, transposes ? 32 : kBytesPerThread / size);
  const Index outer_step = ceil_div<Index>(8192, inner_step);
  const Index inner_blocks = ceil_div(inner.extent, inner_step);
  const Index outer_blocks = ceil_div(outer.extent, outer_step);
  const Index slices = nest.count();
  const auto copier = block_copier(size_of(from.dtype()));
  const int threads =
      static_cast<int>(std::clamp<Index>(from.count() * size / kBytesPerThread, 1, ctx.threads()));

#pragma omp parallel for num_threads(threads) if (threads > 1) schedule(static)
  for (Index block = 0; block < outer_blocks * slices * inner_blocks; ++block) {
    const Index i = block % inner_blocks * inner_step;
    const Index j = block / inner_blocks / slices * outer_step;
    const LoopNest::Offsets offsets = nest.offsets(block / inner_blocks % slices);
    const auto start = [&](int track) {
      return offsets[track] + i * inner.strides[track] + j * outer.strides[track];
    };
    copier(static_cast<const std::byte*>(from.data()) + start(kFrom),
           static_cast<std::byte*>(to.data()) + start(kTo),
           {std::min(inner_step, inner.extent - i), inner.strides},
           {std::min(outer_step, outer.extent - j), outer.strides});
  }
}

}  // namespace shoal::cpu
