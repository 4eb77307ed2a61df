#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/cpu/tile_writer.cpp"
#include "src/cpu/tile_writer.hpp"

#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "src/cpu/instruction_set.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {
namespace {

using Tail = TileWriter::Tail;

Index place_in_line(const std::byte* address) {
  return static_cast<Index>(reinterpret_cast<std::uintptr_t>(address) % kCacheLine);
}

void flush(const Tail& tail) {
  if (tail.end == nullptr) return;
  const Index bytes = place_in_line(tail.end);
  std::memcpy(tail.end - bytes, tail.line.data(), bytes);
}

void flush_all(const Tail* tails, Index count) {
  std::for_each_n(tails, count, flush);
  hwy::FlushStream();
}

// Highway has non-temporal stores for x86 only.
#if HWY_TARGET <= HWY_AVX2

namespace hn = hwy::HWY_NAMESPACE;

/// Runs are at least a line long. A line that two of them share is streamed too, when the second
/// arrives: an ordinary store would hold up all later ones until memory has answered.
void stream_runs(const std::byte* from, std::byte* to, Index bytes, Index runs, Index pitch,
                 Tail* tails, Lookahead& shared) {
  const hn::ScalableTag<std::uint8_t> d;
  constexpr auto kWidth = static_cast<Index>(hn::MaxLanes(d));
  const auto load = [&](const std::byte* at) HWY_ATTR {
    return hn::LoadU(d, reinterpret_cast<const std::uint8_t*>(at));
  };
  const auto stream = [&](hn::Vec<decltype(d)> values, std::byte* at)
                          HWY_ATTR { hn::Stream(values, d, reinterpret_cast<std::uint8_t*>(at)); };
  LocalLookahead ahead(shared);
  for (Index run = 0; run < runs; ++run) {
    const std::byte* const source = from + run * bytes;
    std::byte* const target = to + run * pitch;
    Tail& tail = tails[run];
    const Index before = place_in_line(target);
    Index at = (kCacheLine - before) % kCacheLine;
    if (tail.end == target) {
      for (Index i = 0; i < kCacheLine; i += kWidth) {
        const auto is_old = hn::FirstN(d, std::max<Index>(before - i, 0));
        stream(hn::IfThenElse(is_old, load(&tail.line[i]), load(source - before + i)),
               target - before + i);
      }
      ahead.tick();
    } else {
      flush(tail);
      if (at > 0) std::memcpy(target, source, at);
    }
    for (; at + kCacheLine <= bytes; at += kCacheLine) {
      for (Index i = 0; i < kCacheLine; i += kWidth) stream(load(source + at + i), target + at + i);
      ahead.tick();
    }
    tail.end = at < bytes ? target + bytes : nullptr;
    for (Index i = 0; i < kCacheLine; i += kWidth) {
      hn::StoreU(load(source + at + i), d, reinterpret_cast<std::uint8_t*>(&tail.line[i]));
    }
  }
}

TileWriter::Kernel stream_kernel() { return stream_runs; }

#else

TileWriter::Kernel stream_kernel() { return nullptr; }

#endif

}  // namespace
}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shoal::cpu {

HWY_EXPORT(stream_kernel);
HWY_EXPORT(flush_all);

bool TileWriter::should_stream(InstructionSet set, int threads, Index element_size,
                               const Nest& nest, int track) {
  constexpr Index kLeastBytes = 16 << 20;
  constexpr Index kLeastBytesPerThread = 2 << 20;
  constexpr Index kLeastRunBytes = 1024;
  if (nest.count() * element_size < std::max(kLeastBytes, threads * kLeastBytesPerThread)) {
    return false;
  }
  const Nest::Axis run = track_alone(nest, track).axes[0];
  return run.strides[0] == 1 && run.extent * element_size >= kLeastRunBytes &&
         HWY_DISPATCH_TABLE(stream_kernel)[dispatch_index(set)]() != nullptr;
}

TileWriter::TileWriter(InstructionSet set, Index element_size, int track, bool streams)
    : set_(set),
      size_(element_size),
      track_(track),
      stream_(streams ? HWY_DISPATCH_TABLE(stream_kernel)[dispatch_index(set)]() : nullptr) {}

TileWriter::~TileWriter() {
  if (tails_used_ == 0) return;
  HWY_DISPATCH_TABLE(flush_all)[dispatch_index(set_)](tails_.data(), tails_used_);
}

TileWriter::Plan TileWriter::plan_for(const Nest& box) {
  Plan plan;
  plan.run_bytes = size_;
  int axis = 0;
  for (; axis < box.rank && box.axes[axis].strides[track_] * size_ == plan.run_bytes; ++axis) {
    plan.run_bytes *= box.axes[axis].extent;
  }
  if (stream_ == nullptr || plan.run_bytes < kCacheLine) {
    if (axis < box.rank) plan.scatter = Move::scatter(set_, size_, box, track_);
    return plan;
  }
  for (const int first = axis; axis < box.rank; ++axis) {
    const Nest::Axis in_bytes{box.axes[axis].extent, {box.axes[axis].strides[track_] * size_}};
    if (axis == first) plan.runs = in_bytes;
    if (axis != first) plan.outer.add(in_bytes);
  }
  plan.planes = plan.outer.count();
  while (tails_used_ < plan.planes * plan.runs.extent) tails_[tails_used_++].end = nullptr;
  return plan;
}

void TileWriter::write(void* to, Lookahead& ahead) {
  const Plan& plan = *plan_;
  for (Index plane = 0; plane < plan.planes; ++plane) {
    const Index first = plane * plan.runs.extent;
    stream_(buffer() + first * plan.run_bytes,
            static_cast<std::byte*>(to) + (plane > 0 ? plan.outer.offsets(plane)[0] : 0),
            plan.run_bytes, plan.runs.extent, plan.runs.strides[0], &tails_[first], ahead);
  }
  if (plan.scatter) (*plan.scatter)(buffer(), to, ahead);
  ahead.finish();
  if (!plan.scatter && plan.planes == 0) std::memcpy(to, buffer(), plan.run_bytes);
}

}  // namespace shoal::cpu
#endif
