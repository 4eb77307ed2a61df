// Moves operands to and from groups with one matrix per lane.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/cpu/lanes.cpp"
#include <hwy/foreach_target.h>

#include <array>
#include <cstdint>
#include <utility>

#include "src/cpu/lanes-inl.hpp"
#include "src/cpu/list_lookahead.hpp"
#include "src/cpu/prefetch.hpp"
#include "src/cpu/runs.hpp"
#include "src/cpu/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

namespace {

/// How many vectors move between two bursts of prefetches, of a Prefetch and of an operand's own.
constexpr Index kVectorsPerTick = 64;
constexpr Index kStreamedVectors = 32;

/// Moves whole groups of a batch with no gaps and Length reals per matrix. R is const for a load.
/// Tiny matrices cost little more than moving them, so every address here is a constant.
template <class R, int Length>
void move_packed(R* data, Index groups, Real<R>* group, Index step, const std::int32_t* all_slots) {
  using Value = Real<R>;
  constexpr Index kWidth = kLanes<R>;
  const Tag<R> d;
  std::array<std::int32_t, Length> slots;
  std::copy_n(all_slots, Length, slots.begin());
  for (; groups > 0; --groups, data += Length * kWidth, group += step) {
    prefetch_ahead<Length * sizeof(Vec<R>), Cache::l1>(data);
    const auto get = [&](Index i) SHOAL_INLINE_LAMBDA { return hn::Load(d, group + slots[i]); };
    const auto put = [&](Index i, Vec<R> values)
                         SHOAL_INLINE_LAMBDA { hn::Store(values, d, group + slots[i]); };
    if constexpr (Length > 3 && std::is_const_v<R>) {
      read_across<Value>(lines_from(data, Length, kWidth), Fixed<Length>(), put);
    } else if constexpr (Length > 3) {
      write_across<Value>(lines_from(data, Length, kWidth), Fixed<Length>(), get);
    } else if constexpr (std::is_const_v<R>) {
      std::array<Vec<R>, Length> v;
      if constexpr (Length == 2) hn::LoadInterleaved2(d, data, v[0], v[1]);
      if constexpr (Length == 3) hn::LoadInterleaved3(d, data, v[0], v[1], v[2]);
      repeat(0, Fixed<Length>(), [&](int i) SHOAL_INLINE_LAMBDA { put(i, v[i]); });
    } else {
      if constexpr (Length == 2) hn::StoreInterleaved2(get(0), get(1), d, data);
      if constexpr (Length == 3) hn::StoreInterleaved3(get(0), get(1), get(2), d, data);
    }
  }
}

/// For square matrices up to n = 4, and short vectors. Null for any other length.
template <class R>
auto packed_mover(Index length) {
  decltype(&move_packed<R, 2>) mover = nullptr;
  if constexpr (kLanes<R> > 1) {
    [&]<int... Lengths>(std::integer_sequence<int, Lengths...>) {
      ((mover = length == Lengths ? &move_packed<R, Lengths> : mover), ...);
    }(std::integer_sequence<int, 2, 3, 4, 5, 6, 7, 8, 9, 16, 18, 32>());
  }
  return mover;
}

/// Moves one element of a group whose lanes are neighbours in memory already.
template <class U>
HWY_INLINE void move_pack(U* elements, Real<U>* pack) {
  using T = std::remove_const_t<U>;
  if constexpr (std::is_const_v<U>) {
    Pack<T>::load_elements(elements).store(pack);
  } else {
    Pack<T>::load(pack).store_elements(elements);
  }
}

/// Such an interleaved operand moves faster in longer runs and a plain loop, as measured.
template <class U>
bool has_few_streams(const Stack<U>& stack) {
  return stack.rows * stack.cols <= 16;
}

/// Moves whole groups of batch stride 1. There are too many streams here for the hardware to
/// follow, so each is fetched a block ahead.
template <class U, class T>
void move_interleaved(const Stack<U> stack, int groups, const LaneBlock<T> block,
                      const std::int32_t* all_slots) {
  constexpr Index kBytes = sizeof(Pack<T>);
  const Index distance = std::max<Index>(groups * kBytes, 256) + kToNewLines;
  const auto each_run = [&](int first, const auto& move) SHOAL_INLINE_LAMBDA {
    const std::int32_t* slots = all_slots;
    for (Index line = 0; line < stack.rows; ++line) {
      for (Index i = 0; i < stack.cols; ++i, slots += kParts<T>)
        move(&stack(line, i) + first * kLanes<T>, block.group(first) + *slots);
    }
  };
  const auto move_groups = [&](auto count, U* run, Real<T>* pack) SHOAL_INLINE_LAMBDA {
    for (Index at = 0; at < count * kBytes; at += kCacheLine)
      prefetch_line(reinterpret_cast<std::uintptr_t>(run) + distance + at);
    repeat(0, count, [&](Index g) SHOAL_INLINE_LAMBDA {
      move_pack(run + g * kLanes<T>, pack + g * block.step);
    });
  };
  if (has_few_streams(stack)) {
    return each_run(0, [&](U* run, Real<T>* pack) SHOAL_INLINE_LAMBDA {
      for (Index g = 0; g < groups; ++g)
        move_groups(Fixed<1>(), run + g * kLanes<T>, pack + g * block.step);
    });
  }
  in_chunks<4>(0, groups, [&](int first, auto count) SHOAL_INLINE_LAMBDA {
    each_run(first,
             [&](U* run, Real<T>* pack) SHOAL_INLINE_LAMBDA { move_groups(count, run, pack); });
  });
}

/// The same, where lines that were fetched so early would be gone when their turn came.
template <class U, class T>
void move_crowded(const Stack<U> stack, Index groups, const LaneBlock<T> block,
                  const std::int32_t* slots) {
  RunPrefetch ahead(stack, groups * kLanes<T>);
  for (Index line = 0; line < stack.rows; ++line) {
    for (Index i = 0; i < stack.cols; ++i, slots += kParts<T>) {
      ahead.tick();
      Real<T>* const pack = block.data + *slots;
      for (Index g = 0; g < groups; ++g)
        move_pack(&stack(line, i) + g * kLanes<T>, pack + g * block.step);
    }
  }
}

}  // namespace

template <class T>
Index groups_per_block(Index packs_per_group, Index matrices, const Stack<const T>& operand) {
  const Index bytes = packs_per_group * Index{sizeof(Pack<T>)};
  Index block_bytes = 4096;
  if (crowds_cache(operand)) {  // Whole runs, as far as the L2 cache holds them.
    block_bytes = std::min(kRunBytes / Index{sizeof(Pack<T>)} * bytes, Index{1} << 20);
  } else if (operand.batch_stride == 1) {
    block_bytes = std::clamp<Index>((has_few_streams(operand) ? 4 : 2) * bytes, 4096, 32768);
  }
  const Index least = bytes < 8192 ? 2 : 1;
  return std::min(std::max(block_bytes / bytes, least), ceil_div<Index>(matrices, kLanes<T>));
}

template <class T>
void LaneOperand<T>::bind(const Stack<const T>& operand, Index pitch, bool streaming,
                          Index upper_pack) {
  const bool columnwise = operand.cols == 1 || (operand.rows > 1 && operand.is_columnwise());
  lines_ = columnwise ? operand.transposed() : operand;
  std::int32_t* slot = slots_;
  for (Index line = 0; line < lines_.rows; ++line) {
    for (Index i = 0; i < lines_.cols; ++i) {
      const Index row = columnwise ? i : line;
      const Index col = columnwise ? line : i;
      const Index pack = upper_pack != 0 && col > row ? upper_pack : row * pitch + col;
      for (Index part = 0; part < kParts<T>; ++part) {
        *slot++ = static_cast<std::int32_t>(pack * Pack<T>::kSize + part * kLanes<T>);
      }
    }
  }
  if (lines_.row_stride == lines_.cols * lines_.col_stride) {
    lines_.cols *= lines_.rows;
    lines_.rows = 1;
  }
  streaming_ = streaming;
  crowded_ = crowds_cache(operand);
  const bool packed =
      lines_.rows == 1 && lines_.col_stride == 1 && lines_.batch_stride == lines_.cols;
  // These movers always prefetch, which for a long operand would be in the way of a Prefetch.
  const Index length = lines_.cols * kParts<T>;
  const bool suits = packed && (streaming || length < kStreamedVectors);
  load_packed_ = packed_mover<const R>(suits ? length : 0);
  store_packed_ = packed_mover<R>(suits ? length : 0);
}

template <class T>
template <class U>
HWY_NOINLINE void LaneOperand<T>::move(U* data, Index count, const LaneBlock<T> block,
                                       Prefetch* prefetch) const {
  constexpr bool kLoads = std::is_const_v<U>;
  constexpr Index kWidth = kLanes<T>;
  const Stack<U> stack = lines_.over(data);
  Index group = 0;

  if (stack.batch_stride == 1 && count >= kWidth) {
    group = count / kWidth;
    if (crowded_) {
      move_crowded(stack, group, block, slots_);
    } else {
      move_interleaved(stack, static_cast<int>(group), block, slots_);
    }
  }

  // Elements at a time. The last stretch of a line also takes what is left over.
  const Index stride = stack.batch_stride * kParts<T>;
  // More lines than the L1 cache has ways would drive each other out between strips.
  const bool buffered = kWidth > 8 && stack.col_stride == 1 && stack.cols >= kWidth &&
                        stride != 0 && stride * sizeof(R) % 4096 == 0;
  const Index most = streaming_                        ? kStreamedVectors
                     : prefetch != nullptr || buffered ? kVectorsPerTick
                                                       : 0;
  const Index stretch = stack.col_stride != 1 ? 1 : most > 0 ? most / kParts<T> : stack.cols;
  constexpr Index kPitch = 2 * kVectorsPerTick + kWidth;
  HWY_ALIGN std::array<R, (kWidth > 8 ? kWidth * kPitch : 1)> buffer;
  for (; group * kWidth < count; ++group) {
    const Stack<U> matrices = stack.from(group * kWidth);
    R* const packs = block.group(group);
    const std::int32_t* slots = slots_;
    auto ahead = reinterpret_cast<std::uintptr_t>(matrices.data) +
                 std::max<Index>(kStreamDistance, stride * sizeof(Vec<T>));
    const Index lanes = std::min(count - group * kWidth, kWidth);
    for (Index line = 0; line < stack.rows; ++line) {
      for (Index i = 0; i < stack.cols;) {
        const Index elements = stack.cols - i < stretch + stretch / 2 ? stack.cols - i : stretch;
        const Index length = elements * kParts<T>;
        auto* const start = reals(&matrices(line, i));
        auto* const first = buffered ? buffer.data() : start;
        const Index pitch = buffered ? kPitch : stride;
        const auto lines =
            lanes == kWidth ? lines_from(first, pitch, kWidth) : lines_from(first, pitch, lanes);
        if (streaming_) {
          for (Index at = 0; at < length; ++at) prefetch_line<Cache::l1>(ahead += sizeof(Vec<T>));
        } else if (prefetch != nullptr && 2 * length >= kVectorsPerTick) {
          prefetch->tick();
        }
        if constexpr (kLoads) {
          for (Index lane = 0; buffered && lane < lanes; ++lane)
            std::copy_n(start + lane * stride, length, &buffer[lane * kPitch]);
          read_across<R>(lines, length, [&](Index at, Vec<T> values) SHOAL_INLINE_LAMBDA {
            hn::Store(values, Tag<T>(), packs + slots[at]);
          });
        } else {
          write_across<R>(lines, length, [&](Index at) SHOAL_INLINE_LAMBDA {
            return hn::Load(Tag<T>(), packs + slots[at]);
          });
          for (Index lane = 0; buffered && lane < lanes; ++lane)
            std::copy_n(&buffer[lane * kPitch], length, start + lane * stride);
        }
        i += elements;
        slots += length;
      }
    }
  }
}

template <class T>
template <class U>
HWY_NOINLINE void LaneOperand<T>::move_listed(U* data, const Index* offsets, Index count,
                                              const LaneBlock<T> block) const {
  const std::int32_t* const slots = slots_;
  const Index length = lines_.rows * lines_.cols * kParts<T>;
  U* const origin = data - offsets[0];
  R* packs = block.data;
  for (Index first = 0; first < count; first += kLanes<T>, packs += block.step) {
    std::array<decltype(reals(data)), kLanes<T>> lines;
    const Index* own = offsets + first;
    std::array<Index, kLanes<T>> padded;
    if (HWY_UNLIKELY(count - first < kLanes<T>)) {
      padded.fill(offsets[count - 1]);
      std::copy(own, offsets + count, padded.begin());
      own = padded.data();
    }
    repeat(0, Fixed<kLanes<T>>(),
           [&](int lane) SHOAL_INLINE_LAMBDA { lines[lane] = reals(origin + own[lane]); });
    if (const Index bytes = length * sizeof(R); bytes <= kMostFetchedByMover) {
      const auto start = reinterpret_cast<std::uintptr_t>(origin);
      const Index* const later = offsets + first + kListLookahead - kLanes<T>;
      repeat(0, Fixed<kLanes<T>>(), [&](int lane) SHOAL_INLINE_LAMBDA {
        prefetch_line<Cache::l1>(start + later[lane] * sizeof(T));
        prefetch_line<Cache::l1>(start + bytes - 1 + later[lane] * sizeof(T));
      });
    }
    if constexpr (std::is_const_v<U>) {
      read_across<R>(lines, length, [&](Index at, Vec<T> values) SHOAL_INLINE_LAMBDA {
        hn::Store(values, Tag<T>(), packs + slots[at]);
      });
    } else {
      write_across<R>(lines, length, [&](Index at) SHOAL_INLINE_LAMBDA {
        return hn::Load(Tag<T>(), packs + slots[at]);
      });
    }
  }
}

#define SHOAL_INSTANTIATE(T)                                                                      \
  template void LaneOperand<T>::move_listed(const T*, const Index*, Index, const LaneBlock<T>)    \
      const;                                                                                      \
  template void LaneOperand<T>::move_listed(std::add_pointer_t<T>, const Index*, Index,           \
                                            const LaneBlock<T>) const;                            \
  template Index groups_per_block<T>(Index, Index, const Stack<const T>&);                        \
  template void LaneOperand<T>::bind(const Stack<const T>&, Index, bool, Index);                  \
  template void LaneOperand<T>::move(const T*, Index, const LaneBlock<T>, Prefetch*) const;       \
  template void LaneOperand<T>::move(std::add_pointer_t<T>, Index, const LaneBlock<T>, Prefetch*) \
      const;
SHOAL_FOR_EACH_FLOATING_TYPE(SHOAL_INSTANTIATE)
#undef SHOAL_INSTANTIATE

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
