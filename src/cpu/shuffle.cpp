#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/cpu/shuffle.cpp"
#include "src/cpu/shuffle.hpp"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "src/cpu/instruction_set.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
void shuffle(const Shuffle::Table& table, const std::byte* from, std::byte* to) {
  using Lane = hn::TFromD<D>;
  const D d;
  constexpr Index kBytes = hn::MaxLanes(d) * sizeof(Lane);
  std::array<std::byte, kBytes> padded = {};
  if (table.span < kBytes) {  // A whole vector would reach past the source's end.
    std::memcpy(padded.data(), from, table.span);
    from = padded.data();
  }
  const Index vectors = table.vectors;
  for (Index i = 0; i < vectors; ++i) {
    const auto window = hn::LoadU(d, reinterpret_cast<const Lane*>(from + table.starts[i]));
    const auto lanes = hn::Load(d, reinterpret_cast<const Lane*>(&table.lanes[i * kBytes]));
    auto* const target = reinterpret_cast<Lane*>(to + i * kBytes);
    if constexpr (sizeof(Lane) == 1) {
      hn::StoreU(hn::TableLookupBytes(window, lanes), d, target);
    } else {
      hn::StoreU(hn::TableLookupLanes(window, hn::IndicesFromVec(d, lanes)), d, target);
    }
  }
}

template <class D>
Shuffle::Kernel make_table(Index size, const Nest& box, int track, Shuffle::Table& table) {
  using Lane = hn::TFromD<D>;
  constexpr auto kWidth = static_cast<Index>(hn::MaxLanes(D()));
  constexpr Index kLaneSize = sizeof(Lane);
  // The source of every lane. Axis by axis, each step repeats the lanes so far.
  std::array<std::int32_t, Shuffle::kMaxBytes / kLaneSize> sources;
  const Index parts = size / kLaneSize;
  Index count = 0;
  for (; count < parts; ++count) sources[count] = static_cast<std::int32_t>(count);
  for (int axis = 0; axis < box.rank; ++axis) {
    const Index stride = box.axes[axis].strides[track] * parts;
    if (stride < 0 || stride * kLaneSize > Shuffle::kMaxBytes) return nullptr;
    for (Index i = count; i < count * box.axes[axis].extent; ++i) {
      sources[i] = static_cast<std::int32_t>(sources[i - count] + stride);
    }
    count *= box.axes[axis].extent;
  }
  const Index span = sources[count - 1] + 1;
  // Windows read the gaps between elements, so no gap may hold a whole page.
  if (span * kLaneSize > Shuffle::kMaxBytes) return nullptr;
  table.vectors = ceil_div(count, kWidth);
  table.span = span * kLaneSize;
  std::fill(&sources[count - 1], sources.data() + table.vectors * kWidth, span - 1);
  for (Index i = 0; i < table.vectors; ++i) {
    const std::span<const std::int32_t> wanted(&sources[i * kWidth], kWidth);
    const auto [lowest, highest] = std::ranges::minmax(wanted);
    if (highest - lowest >= kWidth) return nullptr;
    const Index start = std::clamp<Index>(span - kWidth, 0, lowest);
    table.starts[i] = static_cast<std::int32_t>(start * kLaneSize);
    for (Index lane = 0; lane < kWidth; ++lane) {
      const auto place = static_cast<Lane>(wanted[lane] - start);
      std::memcpy(&table.lanes[(i * kWidth + lane) * kLaneSize], &place, kLaneSize);
    }
  }
  return shuffle<D>;
}

Shuffle::Kernel plan_shuffle(Index size, const Nest& box, int track, Shuffle::Table& table) {
  if (size == 1) return make_table<hn::Full128<std::uint8_t>>(size, box, track, table);
  return make_table<hn::ScalableTag<std::uint32_t>>(size, box, track, table);
}

#else

Shuffle::Kernel plan_shuffle(Index, const Nest&, int, Shuffle::Table&) { return nullptr; }

#endif

}  // namespace
}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shoal::cpu {

HWY_EXPORT(plan_shuffle);

bool Shuffle::plan(InstructionSet set, std::size_t element_size, const Nest& box, int track) {
  const auto size = static_cast<Index>(element_size);
  if (box.count() * size > kMaxBytes) return false;
  kernel_ = HWY_DISPATCH_TABLE(plan_shuffle)[dispatch_index(set)](size, box, track, table_);
  return kernel_ != nullptr;
}

}  // namespace shoal::cpu
#endif
