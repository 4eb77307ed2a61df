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

template <class D, bool TwoWindows>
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
    const auto look_up = [&](int which, hn::Vec<D> places) HWY_ATTR {
      const auto window =
          hn::LoadU(d, reinterpret_cast<const Lane*>(from + table.starts[i][which]));
      if constexpr (sizeof(Lane) == 1) {
        return hn::TableLookupBytes(window, places);
      } else {
        return hn::TableLookupLanes(window, hn::IndicesFromVec(d, places));
      }
    };
    const auto lanes = hn::Load(d, reinterpret_cast<const Lane*>(&table.lanes[i * kBytes]));
    auto* const target = reinterpret_cast<Lane*>(to + i * kBytes);
    if constexpr (TwoWindows) {
      const auto places = hn::And(lanes, hn::Set(d, hn::MaxLanes(d) - 1));
      hn::StoreU(hn::IfThenElse(hn::Eq(places, lanes), look_up(0, places), look_up(1, places)), d,
                 target);
    } else {
      hn::StoreU(look_up(0, lanes), d, target);
    }
  }
}

template <class D>
Shuffle::Kernel make_table(Index size, const Nest& box, int track, Shuffle::Table& table) {
  using Lane = hn::TFromD<D>;
  constexpr auto kWidth = static_cast<int>(hn::MaxLanes(D()));
  constexpr int kLaneSize = sizeof(Lane);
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
  table.vectors = ceil_div<Index>(count, kWidth);
  table.span = span * kLaneSize;
  std::fill(&sources[count - 1], sources.data() + table.vectors * kWidth, span - 1);
  bool any_second = false;
  for (Index i = 0; i < table.vectors; ++i) {
    const std::span<const std::int32_t, kWidth> wanted(&sources[i * kWidth], kWidth);
    std::int32_t lowest = wanted[0];
    std::int32_t highest = wanted[0];
    for (const std::int32_t source : wanted) {
      lowest = std::min(lowest, source);
      highest = std::max(highest, source);
    }
    const auto first = static_cast<std::int32_t>(std::clamp<Index>(span - kWidth, 0, lowest));
    const std::int32_t second = std::max(highest + 1 - kWidth, 0);
    table.starts[i] = {first * kLaneSize, second * kLaneSize};
    any_second |= second > first;
    std::array<Lane, kWidth> places;
    int between = 0;
    for (int lane = 0; lane < kWidth; ++lane) {
      const bool is_beyond = wanted[lane] >= first + kWidth;
      between += is_beyond && wanted[lane] < second ? 1 : 0;
      places[lane] = static_cast<Lane>(wanted[lane] - (is_beyond ? second - kWidth : first));
    }
    if (between > 0) return nullptr;
    std::memcpy(&table.lanes[i * sizeof places], places.data(), sizeof places);
  }
  return any_second ? shuffle<D, true> : shuffle<D, false>;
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
