// The compiler vectorises these loops across lanes, which changes no lane's order of operations.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/cpu/reduce_loops.cpp"
#include "src/cpu/reduce_loops.hpp"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "src/cpu/instruction_set.hpp"
#include "src/cpu/prefetch.hpp"
#include "src/cpu/vectorize.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// The one part of an accumulator's state, for at least a vector of bytes. Compilers widen each
/// byte to sum it, and fold a vector of them through memory.
template <class A>
HWY_INLINE typename A::Part reduce_bytes(const typename A::Input* run, Index length) {
  using Byte = typename A::Input;
  const hn::ScalableTag<std::uint8_t> d;
  constexpr auto kWidth = static_cast<Index>(hn::MaxLanes(d));
  // With these bits flipped, bytes are unsigned, and the least of them is the greatest.
  constexpr int kBias = std::is_signed_v<Byte> ? 128 : 0;
  constexpr int kFlip = kBias ^ (std::is_same_v<A, Extreme<Byte, false>> ? 255 : 0);
  const auto flipped = [&](Index at) HWY_ATTR {
    prefetch_ahead<1>(run + at);
    return hn::Xor(hn::LoadU(d, reinterpret_cast<const std::uint8_t*>(run) + at),
                   hn::Set(d, kFlip));
  };
  const Index head = (length - 1) % kWidth + 1;
  auto most = hn::IfThenElseZero(hn::FirstN(d, head), flipped(0));
  if constexpr (sizeof(typename A::Part) == 1) {
    const hn::ScalableTag<std::uint32_t> words;
    for (Index at = head; at < length; at += kWidth) most = hn::Max(most, flipped(at));
    most = hn::Max(most, hn::BitCast(d, hn::ShiftLeft<8>(hn::BitCast(words, most))));
    most = hn::Max(most, hn::BitCast(d, hn::ShiftLeft<16>(hn::BitCast(words, most))));
    return static_cast<Byte>(hn::GetLane(hn::MaxOfLanes(words, hn::BitCast(words, most))) >> 24 ^
                             kFlip);
  } else {
    auto sums = hn::SumsOf8(most);
    for (Index at = head; at < length; at += kWidth) sums = hn::Add(sums, hn::SumsOf8(flipped(at)));
    const auto sum = hn::GetLane(hn::SumOfLanes(hn::ScalableTag<std::uint64_t>(), sums));
    return static_cast<typename A::Part>(static_cast<Index>(sum) - kBias * length);
  }
}

template <class A>
struct Loops {
  using Part = typename A::Part;
  using Input = typename A::Input;
  using State = typename A::State;
  static constexpr Index kPitch = ReduceLoops::kPitch;
  /// The accumulators that share a run. They stay in registers.
  static constexpr int kAbreast = sizeof(Input) == 1 ? 64 : 128 / sizeof(Input);
  using Abreast = std::array<std::array<Part, kAbreast>, A::kParts>;

  static HWY_INLINE State load(const void* states, Index lane) {
    State state;
    for (int i = 0; i < A::kParts; ++i)
      state[i] = static_cast<const Part*>(states)[i * kPitch + lane];
    return state;
  }

  static HWY_INLINE void store(const State& state, void* states, Index lane) {
    for (int i = 0; i < A::kParts; ++i) static_cast<Part*>(states)[i * kPitch + lane] = state[i];
  }

  static void reset(void* states, Index lanes) {
    for (int i = 0; i < A::kParts; ++i)
      std::fill_n(static_cast<Part*>(states) + i * kPitch, lanes, A::kInitial);
  }

  /// A state stays in registers for `Rows` values.
  template <int Rows>
  static HWY_INLINE void add_some(void* states, Index lanes, const Input* values, Index stride) {
    SHOAL_INDEPENDENT_ITERATIONS
#pragma GCC unroll 1
    for (Index lane = 0; lane < lanes; ++lane) {
      State state = load(states, lane);
#pragma GCC unroll 4
      for (int row = 0; row < Rows; ++row) A::add(state, values[row * stride + lane]);
      store(state, states, lane);
    }
  }

  [[gnu::flatten]] static void add_rows(void* states, Index lanes, const void* values, Index rows,
                                        Index stride) {
    const auto* const first = static_cast<const Input*>(values);
    Index row = 0;
    constexpr Index kSize = sizeof(Input);
    const Index ahead = std::max<Index>(kStreamDistance / (lanes * kSize), 4) * stride * kSize;
    // Memory is faster with one stream than with four, so rows that adjoin are asked for in order.
    const Index apart = stride == lanes ? kCacheLine : stride * kSize;
    const Index step = stride == lanes ? 4 * kCacheLine : kCacheLine;
    for (; row + 4 <= rows; row += 4) {
      std::uintptr_t wanted = reinterpret_cast<std::uintptr_t>(first + row * stride) + ahead;
      // Requests for the rows to come are spread over the arithmetic.
      const auto ask = [&](Index count) HWY_ATTR {
        for (Index at = 0; at < count; at += kCacheLine / kSize, wanted += step) {
          for (int i = 0; i < 4; ++i) prefetch_line(wanted + i * apart);
        }
      };
      Index lane = 0;
      for (; lane + kAbreast <= lanes; lane += kAbreast) {
        ask(kAbreast);
        add_some<4>(static_cast<Part*>(states) + lane, kAbreast, first + row * stride + lane,
                    stride);
      }
      ask(lanes - lane);
      add_some<4>(static_cast<Part*>(states) + lane, lanes - lane, first + row * stride + lane,
                  stride);
    }
    for (; row < rows; ++row) add_some<1>(states, lanes, first + row * stride, stride);
  }

  /// Calls change(state, i) on each of the first Count accumulators.
  template <int Count, class Change>
  static HWY_INLINE void update(Abreast& all, const Change& change) {
    SHOAL_INDEPENDENT_ITERATIONS
#pragma GCC unroll 1
    for (int i = 0; i < Count; ++i) {
      State state = state_of(all, i);
      change(state, i);
      for (int part = 0; part < A::kParts; ++part) all[part][i] = state[part];
    }
  }

  static HWY_INLINE State state_of(const Abreast& all, int i) {
    State state;
    for (int part = 0; part < A::kParts; ++part) state[part] = all[part][i];
    return state;
  }

  template <int Half>
  static HWY_INLINE void fold(Abreast& all) {
    update<Half>(all,
                 [&](State& state, int i) HWY_ATTR { A::merge(state, state_of(all, i + Half)); });
    if constexpr (Half > 1) fold<Half / 2>(all);
  }

  [[gnu::flatten]] static void add_runs(void* states, Index lanes, const void* values, Index length,
                                        Index stride) {
    for (Index lane = 0; lane < lanes; ++lane) {
      const Input* const run = static_cast<const Input*>(values) + lane * stride;
      if constexpr (sizeof(Input) == 1 && HWY_TARGET != HWY_SCALAR) {
        State state = load(states, lane);
        A::merge(state, {reduce_bytes<A>(run, length)});
        store(state, states, lane);
        continue;
      }
      Abreast all;
      // The first vectors overlap the next, so that the rest are whole. The overlap counts as
      // nothing.
      const auto head = static_cast<int>((length - 1) % kAbreast + 1);
      prefetch_ahead<kAbreast * sizeof(Input)>(run);
      for (auto& part : all) part.fill(A::kInitial);
      update<kAbreast>(all, [&](State& state, int i) HWY_ATTR {
        const Input value = run[i];
        A::add(state, i < head ? value : static_cast<Input>(A::kInitial));
      });
      Index at = head;
      if constexpr (std::is_same_v<Part, Input> && A::kParts == 1) {
        // A value is a state here. Comparing floats takes long, so pairs are compared on the side.
        for (; at + 2 * kAbreast <= length; at += 2 * kAbreast) {
          prefetch_ahead<2 * kAbreast * sizeof(Input)>(run + at);
          update<kAbreast>(all, [&](State& state, int i) HWY_ATTR {
            State pair{run[at + i]};
            A::add(pair, run[at + kAbreast + i]);
            A::merge(state, pair);
          });
        }
      }
      for (; at < length; at += kAbreast) {
        prefetch_ahead<kAbreast * sizeof(Input)>(run + at);
        update<kAbreast>(all, [&](State& state, int i) HWY_ATTR { A::add(state, run[at + i]); });
      }
      fold<kAbreast / 2>(all);
      State state = load(states, lane);
      A::merge(state, state_of(all, 0));
      store(state, states, lane);
    }
  }

  [[gnu::flatten]] static void start_rows(void* states, Index lanes, const void* values, Index rows,
                                          Index stride, Index ahead) {
    for (Index lane = 0; lane < lanes; lane += kAbreast) {
      const Index start = std::min(lane, lanes - kAbreast);  // The last lanes overlap the others.
      Abreast all;
      for (auto& part : all) part.fill(A::kInitial);
      for (Index row = 0; row < rows; ++row) {
        const Input* const some = static_cast<const Input*>(values) + row * stride + start;
        for (std::size_t at = 0; at < kAbreast * sizeof(Input); at += kCacheLine) {
          prefetch_line(reinterpret_cast<std::uintptr_t>(some) + ahead + at);
        }
        update<kAbreast>(all, [&](State& state, int i) HWY_ATTR { A::add(state, some[i]); });
      }
      for (int i = 0; i < A::kParts; ++i) {
        std::ranges::copy(all[i], static_cast<Part*>(states) + i * kPitch + start);
      }
    }
  }

  [[gnu::flatten]] static void merge(void* states, const void* others, Index lanes) {
    SHOAL_INDEPENDENT_ITERATIONS
    for (Index lane = 0; lane < lanes; ++lane) {
      State state = load(states, lane);
      A::merge(state, load(others, lane));
      store(state, states, lane);
    }
  }

  [[gnu::flatten]] static void finish(const void* states, void* results, Index lanes,
                                      double divisor) {
    using Result = typename A::Result;
    auto* const out = static_cast<Result*>(results);
    if (divisor == 1) {  // The division then folds away.
      SHOAL_INDEPENDENT_ITERATIONS
      for (Index lane = 0; lane < lanes; ++lane)
        out[lane] = static_cast<Result>(A::finish(load(states, lane), 1));
    } else {
      SHOAL_INDEPENDENT_ITERATIONS
      for (Index lane = 0; lane < lanes; ++lane)
        out[lane] = static_cast<Result>(A::finish(load(states, lane), divisor));
    }
  }
};

void choose_loops(const ReductionJob& job, ReduceLoops& loops) {
  with_accumulator(job.statistic, job.dtype, [&]<class A>(A) {
    loops = {sizeof(typename A::Input),
             sizeof(typename A::Part),
             sizeof(typename A::Result),
             A::kParts,
             Loops<A>::kAbreast,
             Loops<A>::reset,
             Loops<A>::add_rows,
             Loops<A>::add_runs,
             Loops<A>::start_rows,
             Loops<A>::merge,
             Loops<A>::finish};
  });
}

}  // namespace
}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shoal::cpu {

HWY_EXPORT(choose_loops);

ReduceLoops loops_for(InstructionSet set, const ReductionJob& job) {
  ReduceLoops loops = {};
  HWY_DISPATCH_TABLE(choose_loops)[dispatch_index(set)](job, loops);
  return loops;
}

}  // namespace shoal::cpu
#endif
