// Depthwise convolution with channels last, in vectors of channels. Each output is summed in the
// same order as by the direct kernel.

#include <algorithm>

#include "src/cpu/conv_tiles.hpp"
#include "src/cpu/copy.hpp"
#include "src/cpu/stencil.hpp"

namespace shoal::cpu {
namespace {

Indices tile_for(const ConvJob& job) {
  Indices tile =
      spatial_tile(job, std::max<Index>((256 << 10) / (job.groups * job.element_size()), 64), 64);
  tile[1] = job.groups;
  return tile;
}

Indices window_extents(const ConvJob& job, const Indices& tile) {
  return {1, job.groups, job.axes[0].reach(tile[2]), job.axes[1].reach(tile[3]),
          job.axes[2].reach(tile[4])};
}

struct Depthwise {
  static constexpr bool kCallsBlas = false;

  Depthwise(const Context& ctx, const ConvJob& of, Arena& arena)
      : job(of),
        set(ctx.instruction_set()),
        kernel(stencil_kernel(set, of.dtype)),
        tile(tile_for(of)),
        window(buffer_strides(window_extents(of, tile), true)),
        offsets(arena.take<Index>(of.taps())),
        weights(arena.take<std::byte>(of.taps() * of.groups * of.element_size())),
        bias(of, arena) {}

  void start(const Context&) const {
    Nest to_weights;
    Nest taps;
    to_weights.add({job.groups, {1, job.w_strides[0]}});
    for (int i = ConvJob::kSpatial - 1; i >= 0; --i) {
      to_weights.add({job.axes[i].taps, {to_weights.count(), job.w_strides[i + 2]}});
      taps.add({job.axes[i].taps, {job.axes[i].dilation * window[i + 2]}});
    }
    copy_nest(set, 1, job.element_size(), to_weights, job.w, weights);
    bias.fill();
    for (Index tap = 0; tap < job.taps(); ++tap) offsets[tap] = taps.offsets(tap)[0];
  }

  class Worker;

  const ConvJob& job;
  InstructionSet set;
  StencilKernel kernel;
  Indices tile;
  /// The strides of the staged input.
  Indices window;
  Index* offsets;
  std::byte* weights;
  PackedBias bias;
};

class Depthwise::Worker {
 public:
  Worker(const Depthwise& method, Arena& arena)
      : method_(method), window_(arena, method.window[0] * method.job.element_size()) {}

  void run(const Region& region) {
    const ConvJob& job = method_.job;
    const Indices& to = job.y_strides;
    const auto step = [&](int axis) { return job.axes[axis - 2].stride * method_.window[axis]; };
    std::byte* const window = window_.prepare(job, region);
    stage(method_.set, job, region, all_that_is_read(job, region), window, method_.window);
    for (Index deep = 0; deep < region.count[2]; ++deep) {
      for (Index high = 0; high < region.count[3]; ++high) {
        const Index target = region.first[0] * to[0] + (region.first[2] + deep) * to[2] +
                             (region.first[3] + high) * to[3] + region.first[4] * to[4];
        method_.kernel.run_across_channels(
            {.in = window + (deep * step(2) + high * step(3)) * job.element_size(),
             .out = static_cast<std::byte*>(job.y) + target * job.element_size(),
             .width = job.groups,
             .rows = {region.count[4], {to[4], step(4)}},
             .planes = {},
             .offsets = method_.offsets,
             .terms = job.taps(),
             .filters = 1,
             .filter_stride = 0,
             .weights = method_.weights,
             .bias = method_.bias.data(),
             .bias_stride = 1,
             .relu = job.relu});
      }
    }
  }

 private:
  const Depthwise& method_;
  Window window_;
};

}  // namespace

std::optional<std::size_t> convolve_across_channels(const Context& ctx, const ConvJob& job,
                                                    std::byte* workspace, bool runs) {
  const bool suits = job.inputs == 1 && job.outputs == 1 && job.y_strides[1] == 1 &&
                     job.y_blocks.size == 0 &&
                     job.groups >= stencil_kernel(ctx.instruction_set(), job.dtype).lanes;
  if (!suits || !is_small_window(job, window_extents(job, tile_for(job)))) return std::nullopt;
  return convolve_by<Depthwise>(ctx, job, workspace, runs);
}

}  // namespace shoal::cpu
