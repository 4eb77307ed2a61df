// A reduction in one launch, or in two where there are too few results to fill the GPU: the first
// then leaves a state for each chunk of the values, and the second merges those.

#include <algorithm>
#include <bit>

#include "src/cuda/launch.cuh"
#include "src/cuda/queue_of.hpp"
#include "src/reduction/job.hpp"

namespace shoal::cuda {
namespace {

using Job = ReductionJob;
constexpr int kBlockThreads = 256;

/// A block takes `columns` results, each with `lanes` threads, over one chunk of the values.
struct Pass {
  Pass(const Queue& queue, const Job& of, bool may_chunk)
      : job(of),
        results(of.kept.count()),
        terms(of.reduced.count()),
        in_part_stride(of.part_stride),
        out_part_stride(of.part_stride) {
    constexpr Index kLeastPerThread = 8;
    const auto threads_for = [](Index count) {
      return static_cast<int>(
          std::bit_ceil(static_cast<unsigned>(std::clamp<Index>(count, 1, kBlockThreads))));
    };
    // Neighbouring threads read neighbouring elements.
    lanes_adjoin = job.reduced.rank > 0 &&
                   (job.kept.rank == 0 ||
                    job.reduced.axes[0].strides[Job::kIn] < job.kept.axes[0].strides[Job::kIn]);
    lanes = lanes_adjoin ? threads_for(terms / 2) : kBlockThreads / threads_for(results);
    columns = kBlockThreads / lanes;
    groups = ceil_div<Index>(results, columns);
    const Index most = std::max<Index>(terms / (lanes * kLeastPerThread), 1);
    chunks = may_chunk ? std::clamp<Index>(Index{8} * queue.multiprocessors / groups, 1, most) : 1;
  }

  Job job;
  Index results;
  Index terms;
  Index in_part_stride;
  Index out_part_stride;
  bool lanes_adjoin;
  int lanes;
  int columns;
  Index groups;
  Index chunks;
};

template <class A>
struct Reduce {
  static constexpr int kThreads = kBlockThreads;
  using State = typename A::State;
  using Part = typename A::Part;

  Pass pass;

  [[nodiscard]] __device__ State accumulate(Index origin, Index first) const {
    const Job& job = pass.job;
    const Index step = pass.lanes * pass.chunks;
    const auto offset = [&](Index term) { return origin + job.reduced.offsets(term)[Job::kIn]; };
    State state;
    for (Part& part : state) part = A::kInitial;
    if (job.reads_states) {
      for (Index term = first; term < pass.terms; term += step) {
        const Part* const parts = static_cast<const Part*>(job.in) + offset(term);
        State other;
        for (int i = 0; i < A::kParts; ++i) other[i] = parts[i * pass.in_part_stride];
        A::merge(state, other);
      }
      return state;
    }
    const auto* const in = static_cast<const typename A::Input*>(job.in);
    Index term = first;
    for (; term + 3 * step < pass.terms; term += 4 * step) {  // Four loads are under way at once.
      const std::array values{in[offset(term)], in[offset(term + step)],
                              in[offset(term + 2 * step)], in[offset(term + 3 * step)]};
      for (const auto value : values) A::add(state, value);
    }
    for (; term < pass.terms; term += step) A::add(state, in[offset(term)]);
    return state;
  }

  __device__ void write(const State& state, Index offset) const {
    using Result = typename A::Result;
    const Job& job = pass.job;
    if (job.writes_states) {
      for (int i = 0; i < A::kParts; ++i)
        static_cast<Part*>(job.out)[offset + i * pass.out_part_stride] = state[i];
    } else {
      static_cast<Result*>(job.out)[offset] = static_cast<Result>(A::finish(state, job.divisor));
    }
  }

  __device__ void operator()() const {
    const auto thread = static_cast<int>(threadIdx.x);
    const int lane = pass.lanes_adjoin ? thread % pass.lanes : thread / pass.columns;
    const int column = pass.lanes_adjoin ? thread / pass.lanes : thread % pass.columns;
    const int lane_distance = pass.lanes_adjoin ? 1 : pass.columns;
    auto* const states = shared_memory<State>();
    for (Index block = blockIdx.x; block < pass.groups * pass.chunks; block += gridDim.x) {
      const Index chunk = block / pass.groups;
      const Index result = block % pass.groups * pass.columns + column;
      const bool is_inside = result < pass.results;
      const Nest::Offsets at = pass.job.kept.offsets(is_inside ? result : 0);
      State state = accumulate(at[Job::kIn], is_inside ? chunk * pass.lanes + lane : pass.terms);
      for (int half = pass.lanes / 2; half > 0; half /= 2) {
        if (lane >= half && lane < 2 * half) states[thread] = state;
        __syncthreads();
        if (lane < half) A::merge(state, states[thread + half * lane_distance]);
      }
      if (is_inside && lane == 0) write(state, at[Job::kOut] + chunk * pass.results);
      if (pass.lanes > 1) __syncthreads();
    }
  }
};

void launch_pass(const Queue& queue, const Pass& pass) {
  with_accumulator(pass.job.statistic, pass.job.dtype, [&]<class A>(A) {
    launch(queue,
           {looping_blocks(queue, pass.groups * pass.chunks),
            kBlockThreads * sizeof(typename A::State)},
           Reduce<A>{pass});
  });
}

/// Makes a track of the results count them in order.
void pack(Nest& kept, int track) {
  Index stride = 1;
  for (Nest::Axis& axis : kept.axes) {
    axis.strides[track] = stride;
    stride *= axis.extent;
  }
  kept.origin[track] = 0;
}

}  // namespace

std::size_t workspace_size(const Context& ctx, const ReductionJob& job) {
  const Pass pass(queue_of(ctx), job, true);
  std::size_t state_size = 0;
  with_accumulator(job.statistic, job.dtype,
                   [&]<class A>(A) { state_size = sizeof(typename A::State); });
  return pass.chunks == 1 ? 0 : static_cast<std::size_t>(pass.chunks * pass.results) * state_size;
}

void run(const Context& ctx, const ReductionJob& job, std::byte* workspace) {
  const Queue& queue = queue_of(ctx);
  Pass first(queue, job, true);
  if (first.chunks == 1) {
    launch_pass(queue, first);
    return;
  }
  first.job.out = workspace;
  first.job.writes_states = true;
  first.out_part_stride = first.chunks * first.results;
  pack(first.job.kept, Job::kOut);
  launch_pass(queue, first);

  Job merging = job;
  merging.in = workspace;
  merging.reads_states = true;
  merging.reduced = {};
  merging.reduced.add({first.chunks, {0, first.results}});
  pack(merging.kept, Job::kIn);
  Pass second(queue, merging, false);
  second.in_part_stride = first.out_part_stride;
  launch_pass(queue, second);
}

}  // namespace shoal::cuda
