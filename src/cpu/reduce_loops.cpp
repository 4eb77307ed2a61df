// The compiler vectorises these loops across lanes, which changes no lane's order of operations.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/cpu/reduce_loops.cpp"
#include "src/cpu/reduce_loops.hpp"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <concepts>
#include <numeric>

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

/// What stands in for an accumulator while it is in registers. settle() gives the state of A.
template <class A>
struct Plain : A {
  static HWY_INLINE typename A::State settle(const typename A::State& state) { return state; }
};

/// A quicker stand-in. If it has holds(), and that is false, the values are read again by Plain.
template <class A>
struct Working : Plain<A> {};

template <class W>
concept MayFail = requires { W::holds; };

/// No tile has enough bytes to overflow 32 bits, and widening them further takes twice as long.
template <class A>
  requires(sizeof(typename A::Input) == 1 && sizeof(typename A::Part) == 8)
struct Working<A> : Accumulator<typename A::Input, std::int32_t, 1, std::int32_t> {
  static HWY_INLINE void add(std::array<std::int32_t, 1>& state, typename A::Input value) {
    state[0] += value;
  }
  static HWY_INLINE typename A::State settle(const std::array<std::int32_t, 1>& state) {
    return {static_cast<typename A::Part>(state[0])};
  }
};

/// Leaves no room for large values. The third part, a sum of magnitudes, shows whether any came.
template <>
struct Working<WideMean<double>> : Accumulator<double, double, 3, double> {
  static HWY_INLINE void add(State& state, double value) {
    add_exactly(state[0], state[1], value);
    state[2] += std::fabs(value);
  }
  static HWY_INLINE bool holds(const State& state) { return state[2] < WideMean<double>::kLarge; }
  static HWY_INLINE std::array<double, 3> settle(const State& state) {
    return {state[0], state[1], 0};
  }
};

/// Leaves no room for large values, and drops small ones. The third part is their plain sum.
template <>
struct Working<WideNorm> : Accumulator<double, double, 3, double> {
  static HWY_INLINE void add(State& state, double value) {
    const double size = std::fabs(value);
    const double small = only_if(size < 1 / WideNorm::kLarge, size);
    const double rest = unless_taken(small, size);
    add_exactly(state[0], state[1], rest * rest);
    state[2] += small;
  }
  static HWY_INLINE bool holds(const State& state) {
    const double least = state[2] == 0 ? 0 : 2 * WideNorm::kOutweighsSmall;
    const bool outweighs_small = state[0] >= least;
    const bool has_no_large = state[0] < WideNorm::kLarge * WideNorm::kLarge;
    return outweighs_small & has_no_large;
  }
  static HWY_INLINE std::array<double, 4> settle(const State& state) {
    return {state[0], state[1], 0, 0};
  }
};

/// Comparing floats with a care for NaN and -0 takes many steps, so each is ranked as an integer.
template <std::floating_point T, bool Greatest>
struct Working<Extreme<T, Greatest>> : Extreme<hwy::MakeSigned<T>, Greatest> {
  using Rank = hwy::MakeSigned<T>;
  using Bits = hwy::MakeUnsigned<T>;
  /// NaNs lie beyond both infinities. This wraps those at the losing end round to the winning one.
  static constexpr Bits kTurn = Greatest ? -hwy::MantissaMask<T>() : hwy::MantissaMask<T>();

  /// Reverses the order of negative values. It is its own inverse.
  static HWY_INLINE Bits mirror(Bits bits) {
    return bits ^ (static_cast<Bits>(static_cast<Rank>(bits) >> (8 * sizeof(T) - 1)) >> 1);
  }
  static HWY_INLINE void add(std::array<Rank, 1>& state, T value) {
    Working::merge(state, {static_cast<Rank>(mirror(bits_as<Bits>(value)) + kTurn)});
  }
  static HWY_INLINE std::array<T, 1> settle(const std::array<Rank, 1>& state) {
    return {bits_as<T>(mirror(static_cast<Bits>(state[0]) - kTurn))};
  }
};

/// Accumulators side by side, part by part.
template <class W, int Count>
struct Bank {
  using State = typename W::State;
  /// As wide as the inputs, since the narrowest type in a loop sets the width of its vectors.
  using Place = std::conditional_t<sizeof(typename W::Input) == 8, Index, int>;

  [[nodiscard]] HWY_INLINE State get(Index i) const {
    State state;
    for (int part = 0; part < W::kParts; ++part) state[part] = parts[part][i];
    return state;
  }

  HWY_INLINE void set(Index i, const State& state) {
    for (int part = 0; part < W::kParts; ++part) parts[part][i] = state[part];
  }

  HWY_INLINE void reset() {
    for_each<Count>([&](Place i) HWY_ATTR {
      for (auto& part : parts) part[i] = W::kInitial;
    });
  }

  /// Calls change(state, i) on each of the first Some.
  template <int Some = Count, class Change>
  HWY_INLINE void update(const Change& change) {
    for_each<Some>([&](Place i) HWY_ATTR {
      State state = get(i);
      change(state, i);
      set(i, state);
    });
  }

  /// Each inner loop becomes straight code on one vector of inputs. A loop that remained would keep
  /// the bank in memory.
  template <int Some, class Visit>
  static HWY_INLINE void for_each(const Visit& visit) {
    constexpr int kBytes =
        HWY_TARGET == HWY_SCALAR ? 128 : hn::MaxLanes(hn::ScalableTag<std::uint8_t>());
    constexpr int kStep = std::min<int>(Some, kBytes / sizeof(typename W::Input));
#pragma GCC unroll 8
    for (Place first = 0; first < Some; first += kStep) {
      SHOAL_INDEPENDENT_ITERATIONS
#pragma GCC unroll 1
      for (Place lane = 0; lane < kStep; ++lane) visit(first + lane);
    }
  }

  /// Merges all into the first.
  template <int Half = Count / 2>
  HWY_INLINE void fold() {
    update<Half>([&](State& state, auto i) HWY_ATTR { W::merge(state, get(i + Half)); });
    if constexpr (Half > 1) fold<Half / 2>();
  }

  std::array<std::array<typename W::Part, Count>, W::kParts> parts;
};

template <class A>
struct Loops {
  using Part = typename A::Part;
  using Input = typename A::Input;
  using State = typename A::State;
  static constexpr Index kPitch = ReduceLoops::kPitch;
  /// The accumulators that share a run. They stay in registers.
  static constexpr int kAbreast = sizeof(Input) == 1 ? 64 : 128 / sizeof(Input);

  static constexpr auto kNothing = static_cast<Input>(A::kInitial);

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

  static HWY_INLINE void merge_into(void* states, Index lane, const State& other) {
    State state = load(states, lane);
    A::merge(state, other);
    store(state, states, lane);
  }

  template <class W>
  static HWY_INLINE State reduce_run(const Input* run, Index length) {
    using Held = typename W::State;
    Bank<W, kAbreast> all;
    // The first vectors overlap the next, so that the rest are whole. The overlap counts as
    // nothing.
    const auto head = static_cast<typename decltype(all)::Place>((length - 1) % kAbreast + 1);
    prefetch_ahead<kAbreast * sizeof(Input), Cache::l1>(run);
    all.reset();
    all.update([&](Held& state, auto i) HWY_ATTR {
      const Input value = run[i];
      W::add(state, i < head ? value : kNothing);
    });
    Index at = head;
    if constexpr (std::is_same_v<Part, Input> && A::kParts == 1) {
      // Each comparison waits for the one before, so pairs are compared on the side.
      for (; at + 2 * kAbreast <= length; at += 2 * kAbreast) {
        prefetch_ahead<2 * kAbreast * sizeof(Input), Cache::l1>(run + at);
        all.update([&](Held& state, auto i) HWY_ATTR {
          Held pair{W::kInitial};
          W::add(pair, run[at + i]);
          W::add(pair, run[at + kAbreast + i]);
          W::merge(state, pair);
        });
      }
    }
    for (; at < length; at += kAbreast) {
      prefetch_ahead<kAbreast * sizeof(Input), Cache::l1>(run + at);
      all.update([&](Held& state, auto i) HWY_ATTR { W::add(state, run[at + i]); });
    }
    all.fold();
    if constexpr (MayFail<W>) {
      if (!W::holds(all.get(0))) [[unlikely]]
        return reduce_run<Plain<A>>(run, length);
    }
    return W::settle(all.get(0));
  }

  [[gnu::flatten]] static void add_runs(void* states, Index lanes, const void* values, Index length,
                                        Index stride) {
    const auto* const first = static_cast<const Input*>(values);
    for (Index lane = 0; lane < lanes; ++lane) {
      if constexpr (sizeof(Input) == 1 && HWY_TARGET != HWY_SCALAR) {
        merge_into(states, lane, {reduce_bytes<A>(first + lane * stride, length)});
      } else {
        merge_into(states, lane, reduce_run<Working<A>>(first + lane * stride, length));
      }
    }
  }

  template <class W>
  [[gnu::flatten]] static void start_rows(void* states, Index lanes, const void* values, Index rows,
                                          Index stride, Index ahead) {
    using Held = typename W::State;
    std::array<std::uint64_t, MayFail<W> ? kAbreast : 0> misses = {};
    for (Index lane = 0; lane < lanes; lane += kAbreast) {
      const Index start = std::min(lane, lanes - kAbreast);  // The last lanes overlap the others.
      Bank<W, kAbreast> all;
      all.reset();
      for (Index row = 0; row < rows; ++row) {
        const Input* const some = static_cast<const Input*>(values) + row * stride + start;
        for (std::size_t at = 0; at < kAbreast * sizeof(Input); at += kCacheLine) {
          prefetch_line<Cache::l1>(reinterpret_cast<std::uintptr_t>(some) + ahead + at);
        }
        all.update([&](Held& state, auto i) HWY_ATTR { W::add(state, some[i]); });
      }
      all.update([&](Held& state, auto i) HWY_ATTR {
        store(W::settle(state), states, start + i);
        if constexpr (MayFail<W>) misses[i] |= W::holds(state) ? 0 : 1;
      });
    }
    if constexpr (MayFail<W>) {
      if (std::accumulate(misses.begin(), misses.end(), std::uint64_t{0}) != 0)
        start_rows<Plain<A>>(states, lanes, values, rows, stride, ahead);
    }
  }

  [[gnu::flatten]] static void merge(void* states, const void* others, Index lanes) {
    SHOAL_INDEPENDENT_ITERATIONS
    for (Index lane = 0; lane < lanes; ++lane) merge_into(states, lane, load(others, lane));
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
             Loops<A>::template start_rows<Working<A>>,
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
