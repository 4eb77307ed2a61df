// Convolution in vectors along the last axis. The input is staged so
// that every tap reads neighbouring outputs from neighbouring addresses, whatever the stride.

#include <algorithm>
#include <numeric>

#include "src/cpu/conv_tiles.hpp"
#include "src/cpu/stencil.hpp"

namespace shoal::cpu {
namespace {

/// An axis of the input, sampled at the stride from `count` starts. Tap t reads strip t % count.
struct Strips {
  Strips() = default;
  Strips(const ConvAxis& of, Index outputs)
      : axis(of), count(std::min(of.taps, of.stride / std::gcd(of.stride, of.dilation))) {
    // Taps so far apart that they share little get a strip each.
    if (count * length(outputs) > axis.taps * outputs) count = axis.taps;
  }

  /// Where in its strip a tap starts.
  [[nodiscard]] Index shift(Index tap) const {
    return (tap - tap % count) * axis.dilation / axis.stride;
  }
  [[nodiscard]] Index length(Index outputs) const { return outputs + shift(axis.taps - 1); }

  ConvAxis axis;
  Index count = 1;
};

/// Whether each image is a matrix with contiguous rows, to be multiplied by the weights.
bool is_product(const ConvJob& job) {
  return job.taps() == 1 && job.groups == 1 && job.inputs > 0 && job.x_blocks.size == 0 &&
         job.x_strides[4] == 1 && job.pixels() == job.axes[2].out &&
         std::ranges::all_of(job.axes, &ConvAxis::is_pointwise);
}

struct Direct {
  static constexpr bool kCallsBlas = false;

  Direct(const Context& ctx, const ConvJob& of, Arena& arena)
      : job(of),
        set(ctx.instruction_set()),
        kernel(stencil_kernel(set, of.dtype)),
        has_weights_last(!of.has_few_channels() && has_channels_last(of.w_strides)),
        weights(of, has_weights_last, arena),
        offsets(arena.take<Index>(of.terms())) {
    const Index size = job.element_size();
    const bool last = has_channels_last(job.x_strides, job.x_blocks) ||
                      has_channels_last(job.y_strides, job.y_blocks);
    // Channels that lie together are staged a cache line at a time.
    const Index least_groups =
        last ? std::min(job.groups, ceil_div(kCacheLine / size, std::max<Index>(job.inputs, 1)))
             : 1;
    Index samples = std::max<Index>(job.inputs, 1);
    for (const ConvAxis& axis : job.axes) samples *= std::min(axis.stride, axis.taps);
    // Where the halo is on other axes only, tiles are narrow so as to span more of those.
    const bool is_flat = job.axes[2].is_pointwise() && job.taps() > 1;
    const Index budget = job.axes[0].out > 1 || least_groups > 1 || is_flat ? 256 << 10 : 64 << 10;
    tile = spatial_tile(job, std::max<Index>(budget / size / samples / least_groups, 256),
                        (is_flat ? 256 : 4096) / size);
    // The kernel takes four vectors at a time, but threads that share an image need even shares.
    const Index vectors = job.batch < ctx.threads() ? 1 : 4;
    tile[4] = std::min(round_up(tile[4], vectors * kernel.lanes), job.axes[2].out);

    Indices extents{1, 1};
    for (int i = 0; i < ConvJob::kSpatial; ++i) {
      strips[i] = {job.axes[i], tile[i + 2]};
      extents[i + 2] = strips[i].length(tile[i + 2]);
      strip_count *= strips[i].count;
    }
    if (extents[4] >= 4 * kernel.lanes) extents[4] = round_up(extents[4], kernel.lanes);
    window = buffer_strides(extents, false);
    strip_size = window[1];
    // An odd number of cache lines keeps the channels out of each other's cache sets.
    window[1] = (ceil_div(strip_size * strip_count, kCacheLine / size) | 1) * (kCacheLine / size);
    // Rows that fill a vector would otherwise go straight to y. A copy costs as much as 24 terms.
    const Index joined = (tile[3] - 1) * window[3] + tile[4];
    const Index copy = tile[4] < kernel.lanes ? 0 : 24;
    joins_rows = round_up(joined, kernel.lanes) * (job.terms() + copy) <=
                 tile[3] * round_up(tile[4], kernel.lanes) * job.terms();
    const Index fitting = (24 << 10) / (window[1] * std::max(job.inputs, job.outputs) * size);
    // The kernel then takes a tile's images together, which fills its blocks of vectors.
    const Index images = joins_rows ? std::min<Index>(job.batch, 8) : 1;
    tile[1] = std::clamp(fitting / images / least_groups * least_groups, least_groups, job.groups);
    tile[0] = std::clamp<Index>(fitting / tile[1], 1, job.batch);
    window[0] = window[1] * job.inputs * tile[1];
    // Channels that are a multiple of 1 KiB apart would fall in too few sets of the cache. Vectors
    // that straddle its lines are worth a copy if many filters read them.
    const Index pitch = job.x_strides[1] * size;
    reads_x = is_product(job) && (job.pixels() - 1) % tile[4] + 1 >= kernel.lanes &&
              pitch % 1024 != 0 && (pitch % kCacheLine == 0 || job.outputs <= 64);
    if (reads_x) window = job.x_strides;
    results = buffer_strides({tile[0], tile[1] * job.outputs, tile[2], joins_rows ? 1 : tile[3],
                              std::max(joins_rows ? joined : tile[4], kernel.lanes)},
                             false);
    if (joins_rows) results[3] = window[3];
  }

  void start(const Context& ctx) const {
    weights.fill(ctx);
    const Index channel_step = has_weights_last ? 1 : job.taps();
    for (Index number = 0; number < job.taps(); ++number) {
      Index rest = number;
      Index offset = 0;
      Index strip_step = strip_size;
      for (int i = ConvJob::kSpatial - 1; i >= 0; --i) {
        const Index tap = rest % job.axes[i].taps;
        offset += tap % strips[i].count * strip_step + strips[i].shift(tap) * window[i + 2];
        strip_step *= strips[i].count;
        rest /= job.axes[i].taps;
      }
      Index* const own = offsets + number * (has_weights_last ? job.inputs : 1);
      for (Index channel = 0; channel < job.inputs; ++channel)
        own[channel * channel_step] = offset + channel * window[1];
    }
  }

  class Worker;

  const ConvJob& job;
  InstructionSet set;
  StencilKernel kernel;
  /// Whether terms go tap by tap, as such weights lie. Few channels keep one order, for their bits.
  bool has_weights_last;
  PackedWeights weights;
  Index* offsets;
  Indices tile = {};
  std::array<Strips, ConvJob::kSpatial> strips;
  Index strip_count = 1;
  Index strip_size = 0;
  /// The strides of the two buffers. Each channel of the window holds all its strips.
  Indices window = {};
  Indices results = {};
  /// Whether x itself serves as the window.
  bool reads_x = false;
  /// Whether vectors run on from each row to the next. What they give in between is dropped.
  bool joins_rows = false;
};

class Direct::Worker {
 public:
  Worker(const Direct& method, Arena& arena)
      : method_(method),
        job_(method.job),
        // Rows that are narrower than a vector are read past their end.
        window_(arena, method.reads_x ? 0
                                      : (method.tile[0] * method.window[0] + method.kernel.lanes) *
                                            job_.element_size()),
        results_(arena.take<std::byte>(method.tile[0] * method.results[0] * job_.element_size())) {}

  void run(const Region& region) {
    const Index size = job_.element_size();
    const std::byte* const window = stage_strips(region);
    const bool writes_y = job_.y_strides[4] == 1 && job_.y_blocks.size == 0 &&
                          region.count[4] >= method_.kernel.lanes && !method_.joins_rows;
    const Indices& to = writes_y ? job_.y_strides : method_.results;
    const Indices& from = method_.window;
    std::byte* out = writes_y ? static_cast<std::byte*>(job_.y) : results_;
    for (int axis = 0; writes_y && axis < ConvJob::kRank; ++axis) {
      out += region.first[axis] * (axis == 1 ? job_.outputs : 1) * to[axis] * size;
    }
    // Joined rows leave the kernel an axis for the images.
    const int row_axis = method_.joins_rows ? 0 : 3;
    const Index width =
        region.count[4] + (method_.joins_rows ? (region.count[3] - 1) * from[3] : 0);
    for (Index image = 0; image < (method_.joins_rows ? 1 : region.count[0]); ++image) {
      for (Index group = 0; group < region.count[1]; ++group) {
        const Index filter = (region.first[1] + group) * job_.outputs;
        method_.kernel.run(
            {.in = window + (image * from[0] + group * job_.inputs * from[1]) * size,
             .out = out + (image * to[0] + group * job_.outputs * to[1]) * size,
             .width = std::max(width, method_.kernel.lanes),
             .rows = {region.count[row_axis], {to[row_axis], from[row_axis]}},
             .planes = {region.count[2], {to[2], from[2]}},
             .offsets = method_.offsets,
             .terms = job_.terms(),
             .filters = job_.outputs,
             .filter_stride = to[1],
             .weights = static_cast<const std::byte*>(method_.weights.data()) +
                        filter * job_.terms() * size,
             .bias = static_cast<const std::byte*>(job_.bias) + filter * job_.bias_stride * size,
             .bias_stride = job_.bias_stride,
             .relu = job_.relu,
             .ahead = ahead(region)});
      }
    }
    if (!writes_y) write_region(method_.set, job_, region, results_, to, false);
  }

 private:
  /// What the next tile will read. A product does too little with each value to hide a wait for it.
  [[nodiscard]] Stencil::Ahead ahead(const Region& region) const {
    const Indices& strides = job_.x_strides;
    if (!is_product(job_)) return {};
    const Index end = region.first[4] + region.count[4];
    const Index next = region.first[0] * strides[0] + (end < job_.pixels() ? end : strides[0]);
    const Index size = job_.element_size();
    return {reinterpret_cast<std::uintptr_t>(job_.x) + next * size,
            method_.tile[4] * size + kCacheLine, strides[1] * size};
  }

  const std::byte* stage_strips(const Region& region) {
    if (method_.reads_x) {
      return static_cast<const std::byte*>(job_.x) +
             (region.first[0] * job_.x_strides[0] + region.first[4]) * job_.element_size();
    }
    std::byte* const window = window_.prepare(job_, region);
    for (Index strip = 0; strip < method_.strip_count; ++strip) {
      std::array<Samples, ConvJob::kSpatial> samples = {};
      for (Index i = ConvJob::kSpatial - 1, rest = strip; i >= 0;
           rest /= method_.strips[i--].count) {
        const Strips& strips = method_.strips[i];
        samples[i] = {strips.axis.source(region.first[i + 2], rest % strips.count),
                      strips.axis.stride, strips.length(region.count[i + 2])};
      }
      stage(method_.set, job_, region, samples,
            window + strip * method_.strip_size * job_.element_size(), method_.window);
    }
    return window;
  }

  const Direct& method_;
  const ConvJob& job_;
  Window window_;
  std::byte* results_;
};

}  // namespace

std::size_t convolve_directly(const Context& ctx, const ConvJob& job, std::byte* workspace,
                              bool runs) {
  return convolve_by<Direct>(ctx, job, workspace, runs);
}

}  // namespace shoal::cpu
