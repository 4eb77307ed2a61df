// Convolution in vectors of filters, for a y whose channels are innermost. It reads x where it
// lies: a tile is cut into boxes whose pixels all have the same taps outside the padding.

#include <algorithm>

#include "src/cpu/conv_tiles.hpp"
#include "src/cpu/copy.hpp"
#include "src/cpu/stencil.hpp"

namespace shoal::cpu {
namespace {

/// The outputs [first, last) of an axis, whose taps [first_tap, last_tap) are inside x.
struct Run {
  Run() = default;
  /// The longest from `from`, up to `end`.
  Run(const ConvAxis& axis, Index from, Index end) : first(from), last(end) {
    const auto taps_before = [&](Index edge) {
      const Index taps = std::min(
          ceil_div(std::max<Index>(edge - axis.source(from, 0), 0), axis.dilation), axis.taps);
      // The run ends where the last of them reaches that edge.
      if (taps > 0) last = std::min(last, ceil_div(edge - axis.source(0, taps - 1), axis.stride));
      return taps;
    };
    first_tap = taps_before(0);
    last_tap = taps_before(axis.in);
  }

  Index first = 0;
  Index last = 0;
  Index first_tap = 0;
  Index last_tap = 0;
};

struct Filters {
  static constexpr bool kCallsBlas = false;

  Filters(const Context& ctx, const ConvJob& of, Arena& arena)
      : job(of),
        set(ctx.instruction_set()),
        kernel(stencil_kernel(set, of.dtype)),
        weights(arena.take<std::byte>(of.groups * round_up(of.outputs, kernel.lanes) * of.terms() *
                                      of.element_size())),
        bias(of, arena) {
    // Large tiles have few pixels left over at their edges.
    const Index pixels =
        std::clamp<Index>(ceil_div<Index>(job.batch * job.pixels(), ctx.threads()), 64, 4096);
    tile = spatial_tile(job, pixels, pixels);
    tile[0] = even_step(job.batch, pixels / (tile[2] * tile[3] * tile[4]));
    tile[1] = job.groups;
  }

  void start(const Context&) const {
    bias.fill();
    const Index lanes = kernel.lanes;
    const Index vectors = ceil_div(job.outputs, lanes);
    for (Index first = 0, count = 0; first < vectors; first += count) {
      count = vectors_at_once(vectors - first, kernel.most_vectors);
      for (Index v = first; v < first + count; ++v) {
        Nest nest;
        nest.origin = {(first * job.terms() + v - first) * lanes,
                       std::min(v * lanes, job.outputs - lanes) * job.w_strides[0]};
        nest.add({lanes, {1, job.w_strides[0]}});
        Index step = count * lanes;
        for (int axis = ConvJob::kRank - 1; axis > 0; --axis) {
          const Index extent = axis == 1 ? job.inputs : job.axes[axis - 2].taps;
          nest.add({extent, {step, job.w_strides[axis]}});
          step *= extent;
        }
        nest.add({job.groups, {vectors * lanes * job.terms(), job.outputs * job.w_strides[0]}});
        copy_nest(set, 1, job.element_size(), nest, job.w, weights);
      }
    }
  }

  class Worker;

  const ConvJob& job;
  InstructionSet set;
  StencilKernel kernel;
  std::byte* weights;
  PackedBias bias;
  Indices tile = {};
};

class Filters::Worker {
 public:
  Worker(const Filters& method, Arena& arena)
      : method_(method), job_(method.job), terms_(arena.take<FilterStencil::Term>(job_.terms())) {}

  void run(const Region& region) {
    const auto for_each_run = [&](int i, const auto& visit) {
      const Index end = region.first[i + 2] + region.count[i + 2];
      for (Index at = region.first[i + 2]; at < end; at = runs_[i].last) {
        runs_[i] = Run(job_.axes[i], at, end);
        visit();
      }
    };
    for_each_run(0, [&] { for_each_run(1, [&] { for_each_run(2, [&] { run_box(region); }); }); });
  }

 private:
  /// Returns their number. They are in the order of the other direct kernels.
  Index list_terms() {
    const auto& [deep, high, wide] = runs_;
    const auto step = [&](int i) { return job_.axes[i].dilation * job_.x_strides[i + 2]; };
    Index taps = 0;
    for (Index i = deep.first_tap; i < deep.last_tap; ++i) {
      for (Index j = high.first_tap; j < high.last_tap; ++j) {
        for (Index k = wide.first_tap; k < wide.last_tap; ++k) {
          terms_[taps++] = {(i - deep.first_tap) * step(0) + (j - high.first_tap) * step(1) +
                                (k - wide.first_tap) * step(2),
                            (i * job_.axes[1].taps + j) * job_.axes[2].taps + k};
        }
      }
    }
    const FilterStencil::Term next_channel{job_.x_strides[1], job_.taps()};
    const Index count = taps * job_.inputs;
    for (Index t = taps; t < count; ++t) {
      terms_[t] = {terms_[t - taps].offset + next_channel.offset,
                   terms_[t - taps].weight + next_channel.weight};
    }
    return count;
  }

  void run_box(const Region& region) {
    const Index count = list_terms();
    Nest pixels;
    const auto add = [&](int axis, Index first, Index extent, Index source, Index stride) {
      const Index in = count > 0 ? job_.x_strides[axis] : 0;  // Padding has no address.
      pixels.add({extent, {job_.y_strides[axis], stride * in}});
      pixels.origin[Stencil::kOut] += first * job_.y_strides[axis];
      pixels.origin[Stencil::kIn] += source * in;
    };
    for (int i = ConvJob::kSpatial - 1; i >= 0; --i) {
      const Run& run = runs_[i];
      add(i + 2, run.first, run.last - run.first, job_.axes[i].source(run.first, run.first_tap),
          job_.axes[i].stride);
    }
    add(0, region.first[0], region.count[0], region.first[0], 1);
    method_.kernel.run_across_filters({.in = job_.x,
                                       .out = job_.y,
                                       .pixels = pixels.ordered_by(Stencil::kOut),
                                       .terms = {terms_, static_cast<std::size_t>(count)},
                                       .groups = job_.groups,
                                       .group_stride = job_.inputs * job_.x_strides[1],
                                       .filters = job_.outputs,
                                       .weights = method_.weights,
                                       .weights_per_filter = job_.terms(),
                                       .bias = method_.bias.data(),
                                       .relu = job_.relu});
  }

  const Filters& method_;
  const ConvJob& job_;
  FilterStencil::Term* terms_;
  std::array<Run, ConvJob::kSpatial> runs_;
};

}  // namespace

bool suits_vectors_of_filters(const Context& ctx, const ConvJob& job) {
  const Index lanes = stencil_kernel(ctx.instruction_set(), job.dtype).lanes;
  // Every few pixels read all the weights, which must therefore stay in the L2 cache.
  if (job.outputs < lanes || job.terms() == 0 ||
      job.groups * job.outputs * job.terms() * job.element_size() > 600 << 10) {
    return false;
  }
  // The boxes that touch the padding are too small to fill the registers.
  double inside = 1;
  for (const ConvAxis& axis : job.axes) {
    const Index first = ceil_div(axis.pad, axis.stride);
    const Index last =
        ceil_div(std::max<Index>(axis.in - axis.source(0, axis.taps - 1), 0), axis.stride);
    inside *= static_cast<double>(std::max<Index>(std::min(last, axis.out) - first, 0)) /
              static_cast<double>(axis.out);
  }
  return inside >= 0.7;
}

std::size_t convolve_across_filters(const Context& ctx, const ConvJob& job, std::byte* workspace,
                                    bool runs) {
  return convolve_by<Filters>(ctx, job, workspace, runs);
}

}  // namespace shoal::cpu
