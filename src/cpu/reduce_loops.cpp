// The compiler vectorises these loops across lanes, which changes no lane's order of operations.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/cpu/reduce_loops.cpp"
#include "src/cpu/reduce_loops.hpp"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>

#include "src/cpu/instruction_set.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {
namespace {

template <class A>
struct Loops {
  using Part = typename A::Part;
  using Input = typename A::Input;
  using State = typename A::State;
  static constexpr Index kPitch = ReduceLoops::kPitch;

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
#pragma GCC ivdep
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
    for (; row + 4 <= rows; row += 4) add_some<4>(states, lanes, first + row * stride, stride);
    for (; row < rows; ++row) add_some<1>(states, lanes, first + row * stride, stride);
  }

  [[gnu::flatten]] static void merge(void* states, const void* others, Index lanes) {
#pragma GCC ivdep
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
#pragma GCC ivdep
      for (Index lane = 0; lane < lanes; ++lane)
        out[lane] = static_cast<Result>(A::finish(load(states, lane), 1));
    } else {
#pragma GCC ivdep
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
             Loops<A>::reset,
             Loops<A>::add_rows,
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
