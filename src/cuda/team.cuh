#pragma once

// Threads that work on one problem together. They have the interface of Solo (src/team.hpp).

#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "src/cuda/launch.cuh"
#include "src/team.hpp"

namespace shoal::cuda {

/// Applies a shuffle of one word to a value of any size.
template <class Value, class Shuffle>
__device__ Value shuffle_words(const Value& value, const Shuffle& shuffle) {
  using Word = std::conditional_t<sizeof(Value) % sizeof(long long) == 0, long long, int>;
  std::array<Word, ceil_div(sizeof(Value), sizeof(Word))> words = {};
  memcpy(&words, &value, sizeof(Value));
#pragma unroll
  for (Word& word : words) word = shuffle(word);
  Value result;
  memcpy(static_cast<void*>(&result), &words, sizeof(Value));
  return result;
}

/// Size neighbouring lanes, a power of two. The whole warp makes each call together, so its teams
/// must take the same branches around them.
template <int Size>
struct Lanes {
  [[nodiscard]] __device__ int rank() const { return static_cast<int>(threadIdx.x % Size); }
  [[nodiscard]] constexpr int size() const { return Size; }

  __device__ void sync() const {
    if constexpr (Size > 1) __syncwarp();
  }

  template <class Value, class Combine>
  [[nodiscard]] __device__ Value reduce(Value value, const Combine& combine) const {
#pragma unroll
    for (int distance = Size / 2; distance > 0; distance /= 2) {
      const auto partner = [&](auto word) { return __shfl_xor_sync(kWholeWarp, word, distance); };
      value = combine(value, shuffle_words(value, partner));
    }
    return value;
  }

  [[nodiscard]] __device__ bool any(bool condition) const {
    if constexpr (Size == 1) {
      return condition;
    } else {
      const unsigned members = kWholeWarp >> (kWarpSize - Size)
                                                 << (threadIdx.x % kWarpSize / Size * Size);
      return (__ballot_sync(kWholeWarp, condition) & members) != 0;
    }
  }

  /// The value that member `source` has.
  template <class Value>
  [[nodiscard]] __device__ Value broadcast(const Value& value, int source) const {
    if constexpr (Size == 1) {
      return value;
    } else {
      return shuffle_words(value,
                           [&](auto word) { return __shfl_sync(kWholeWarp, word, source, Size); });
    }
  }

  /// Whether any team that shares this one's branches needs one taken.
  [[nodiscard]] __device__ bool must_branch(bool needed) const {
    return Size > 1 ? __any_sync(kWholeWarp, needed) != 0 : needed;
  }
};

/// A block of whole warps.
struct Block {
  [[nodiscard]] __device__ int rank() const { return static_cast<int>(threadIdx.x); }
  [[nodiscard]] __device__ int size() const { return static_cast<int>(blockDim.x); }
  __device__ void sync() const { __syncthreads(); }

  template <class Value, class Combine>
  [[nodiscard]] __device__ Value reduce(Value value, const Combine& combine) const {
    static_assert(sizeof(Value) <= sizeof(Slot));
    Slot* const slots = slot_per_warp();
    value = Lanes<kWarpSize>().reduce(value, combine);
    if (rank() % kWarpSize == 0) memcpy(&slots[rank() / kWarpSize], &value, sizeof(Value));
    sync();
    for (int warp = 0; warp < size() / kWarpSize; ++warp) {
      Value part;
      memcpy(static_cast<void*>(&part), &slots[warp], sizeof(Value));
      value = warp == 0 ? part : combine(value, part);
    }
    sync();
    return value;
  }

  [[nodiscard]] __device__ bool any(bool condition) const {
    return __syncthreads_or(condition) != 0;
  }

  /// `needed` is the same in all threads.
  [[nodiscard]] constexpr bool must_branch(bool needed) const { return needed; }

 private:
  struct Slot {
    std::int64_t words[3];
  };

  static __device__ Slot* slot_per_warp() {
    __shared__ Slot slots[kWarpSize];
    return slots;
  }
};

}  // namespace shoal::cuda
