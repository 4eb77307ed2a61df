// Convolution by oneDNN: on the operands themselves where they are packed channels-last, and
// otherwise on tiles that are brought to that form in cache.

#include <algorithm>
#include <limits>

#include "src/cpu/masked_traps.hpp"
#include "src/cpu/onednn.hpp"
#include "src/cpu/stencil.hpp"
#include "src/fail.hpp"

namespace shoal::cpu {
namespace {

constexpr Index kSize = sizeof(float);

Indices input_extents(const ConvJob& job) {
  return {job.batch, job.groups * job.inputs, job.axes[0].in, job.axes[1].in, job.axes[2].in};
}

Indices output_extents(const ConvJob& job) {
  return {job.batch, job.groups * job.outputs, job.axes[0].out, job.axes[1].out, job.axes[2].out};
}

/// oneDNN keeps some offsets in an int.
bool is_usable_in_place(const Indices& extents, const Indices& strides) {
  const Indices packed = buffer_strides(extents, true);
  for (int axis = 0; axis < ConvJob::kRank; ++axis) {
    if (extents[axis] == 0 || (extents[axis] > 1 && strides[axis] != packed[axis])) return false;
  }
  return packed[0] * kSize < std::numeric_limits<int>::max() &&
         packed[0] * extents[0] < std::numeric_limits<int>::max();
}

/// Whether some output may read nothing but padding, which oneDNN is not trusted with.
bool has_window_of_padding(const ConvAxis& axis) {
  return axis.pad >= axis.reach(1) || axis.source(axis.out - 1, 0) >= axis.in ||
         axis.dilation > axis.in;
}

/// oneDNN's ReLU turns NaN to 0, so shoal's own follows it, on a few images that are still in
/// cache.
Index images_at_once(const Context& ctx, const ConvJob& job) {
  if (!job.relu) return job.batch;
  // Each call reads all the weights, which takes some hundred pixels to pay for.
  const Index pixels = std::max<Index>((256 << 10) / (job.groups * job.outputs * kSize), 512);
  Index images = std::clamp<Index>(ctx.threads() * pixels / job.pixels(), 1, job.batch);
  while (job.batch % images != 0) ++images;
  return images;
}

std::optional<std::size_t> convolve_in_place(const Context& ctx, const ConvJob& job,
                                             std::byte* workspace, bool runs) {
  if (job.x_blocks.size > 0 || job.y_blocks.size > 0 ||
      !is_usable_in_place(input_extents(job), job.x_strides) ||
      !is_usable_in_place(output_extents(job), job.y_strides) ||
      std::ranges::any_of(job.axes, has_window_of_padding)) {
    return std::nullopt;
  }
  ConvJob part = job;
  part.batch = images_at_once(ctx, job);
  const OpenMpThreads threads(ctx.threads());
  std::optional<OneDnnConv> conv = OneDnnConv::find(ctx, job, part);
  if (!conv) return std::nullopt;
  Arena arena(workspace);
  conv->reserve(job, arena);
  std::byte* const scratch = arena.take<std::byte>(conv->scratch_bytes());
  if (!runs) return arena.used();
  const MaskedTraps masked;
  conv->start(ctx);
  const Index count = part.batch * job.pixels() * job.groups * job.outputs;
  const auto rectify = stencil_kernel(ctx.instruction_set(), job.dtype).rectify;
  for (Index image = 0; image < job.batch; image += part.batch) {
    float* const y = static_cast<float*>(job.y) + image * job.y_strides[0];
    conv->run(static_cast<const float*>(job.x) + image * job.x_strides[0], y, scratch);
    if (!job.relu) break;
    share_out(threads_for(ctx, count * kSize), count,
              [&](Index first, Index last) { rectify(y + first, last - first); });
  }
  return arena.used();
}

/// Whether a tile spans the axis, and leaves its padding to oneDNN, which skips those products.
bool keeps_padding(const ConvAxis& axis, Index outputs) {
  return outputs == axis.out && axis.taps > 1 && !has_window_of_padding(axis);
}

/// The tile near this size that takes the fewest products. One that is cut short costs as much as
/// a whole one.
Indices cheapest_tile(const ConvJob& job, Index pixels) {
  const auto cost = [&](const Indices& tile) {
    // A little for outgrowing the cache.
    double products = tile[2] * tile[3] * tile[4] > pixels ? 1.02 : 1;
    for (int i = 0; i < ConvJob::kSpatial; ++i) {
      const ConvAxis& axis = job.axes[i];
      // Skipped padding is worth about half an output.
      const double skipped = axis.pad > 0 && keeps_padding(axis, tile[i + 2]) ? 0.5 : 0;
      products *= static_cast<double>(round_up(axis.out, tile[i + 2])) - skipped;
    }
    return products;
  };
  const auto tile_of = [&](Index count) { return spatial_tile(job, count, 256); };
  return std::ranges::min(
      {tile_of(pixels), tile_of(pixels * 4 / 3), tile_of(pixels * 3 / 4), tile_of(pixels * 2)}, {},
      cost);
}

/// What the outputs [first, first + count) of a tile of `outputs` read.
Samples samples_of(const ConvAxis& axis, Index outputs, Index first, Index count) {
  if (keeps_padding(axis, outputs)) return {0, 1, std::min(axis.in, axis.reach(count) - axis.pad)};
  if (axis.taps == 1) return {axis.source(first, 0), axis.stride, count};
  return {axis.source(first, 0), 1, axis.reach(count)};
}

/// One tile as a job of its own, whose input is those samples.
ConvJob tile_job(const ConvJob& job) {
  // Few groups leave room for whole images, and spread their pixels over more sets of the cache.
  ConvJob part = job;
  part.groups = std::min(
      job.groups, ceil_div<Index>(64, std::max<Index>(std::min(job.inputs, job.outputs), 1)));
  while (job.groups % part.groups != 0) ++part.groups;
  Index read_per_pixel = job.inputs;
  for (const ConvAxis& axis : job.axes) read_per_pixel *= std::min(axis.stride, axis.reach(1));
  constexpr Index kBudget = 512 << 10;  // Both buffers stay in the L2 cache.
  const Index pixels =
      std::max<Index>(kBudget / (part.groups * (read_per_pixel + job.outputs) * kSize), 64);
  const Indices tile = cheapest_tile(job, pixels);
  part.batch = even_step(job.batch, pixels / (tile[2] * tile[3] * tile[4]));
  for (int i = 0; i < ConvJob::kSpatial; ++i) {
    const ConvAxis& whole = job.axes[i];
    const Index outputs = tile[i + 2];
    ConvAxis& axis = part.axes[i];
    axis.in = samples_of(whole, outputs, 0, outputs).count;
    axis.out = outputs;
    if (axis.taps == 1) axis.stride = 1;
    if (!keeps_padding(whole, outputs)) axis.pad = 0;
  }
  return part;
}

struct Tiled {
  static constexpr bool kCallsBlas = false;

  Tiled(const Context& ctx, const ConvJob& of, Arena& arena, const ConvJob& part,
        const OneDnnConv& found)
      : job(of),
        set(ctx.instruction_set()),
        conv(found),
        tile(output_extents(part)),
        window(buffer_strides(input_extents(part), true)),
        results(buffer_strides(tile, true)) {
    tile[1] = part.groups;
    conv.reserve(job, arena);
  }

  void start(const Context& ctx) {
    const OpenMpThreads alone(1);
    conv.start(ctx);
  }

  class Worker;

  const ConvJob& job;
  InstructionSet set;
  OneDnnConv conv;
  Indices tile;
  /// The strides of the two buffers.
  Indices window;
  Indices results;
};

class Tiled::Worker {
 public:
  Worker(const Tiled& method, Arena& arena)
      : method_(method),
        window_(arena, method.tile[0] * method.window[0] * kSize),
        results_(arena.take<std::byte>(method.tile[0] * method.results[0] * kSize)),
        scratch_(arena.take<std::byte>(method.conv.scratch_bytes())) {}

  /// A region that is cut short is computed as a whole tile, and the rest is dropped.
  void run(const Region& region) {
    const ConvJob& job = method_.job;
    std::byte* const window = window_.prepare(job, region);
    std::array<Samples, ConvJob::kSpatial> samples = {};
    for (int i = 0; i < ConvJob::kSpatial; ++i) {
      samples[i] =
          samples_of(job.axes[i], method_.tile[i + 2], region.first[i + 2], region.count[i + 2]);
    }
    stage(method_.set, job, region, samples, window, method_.window);
    const OpenMpThreads alone(1);
    method_.conv.run(window, results_, scratch_, region.first[1]);
    if (job.relu) {
      stencil_kernel(method_.set, job.dtype)
          .rectify(results_, region.count[0] * method_.results[0]);
    }
    write_region(method_.set, job, region, results_, method_.results, false);
  }

 private:
  const Tiled& method_;
  Window window_;
  std::byte* results_;
  std::byte* scratch_;
};

std::optional<OneDnnConv> find_for_one_thread(const Context& ctx, const ConvJob& job,
                                              const ConvJob& part) {
  if (!is_small_window(part, input_extents(part))) return std::nullopt;
  const OpenMpThreads alone(1);
  return OneDnnConv::find(ctx, job, part);
}

}  // namespace

std::optional<std::size_t> convolve_by_onednn(const Context& ctx, const ConvJob& job,
                                              std::byte* workspace, bool runs) {
  if (job.dtype != DType::float32) return std::nullopt;
  try {
    if (const auto bytes = convolve_in_place(ctx, job, workspace, runs)) return bytes;
    const ConvJob part = tile_job(job);
    const std::optional<OneDnnConv> conv = find_for_one_thread(ctx, job, part);
    if (!conv) return std::nullopt;
    return convolve_by<Tiled>(ctx, job, workspace, runs, part, *conv);
  } catch (const dnnl::error& error) {
    fail<SystemError>("conv", "oneDNN {} (status {})", error.what(),
                      static_cast<int>(error.status));
  }
}

}  // namespace shoal::cpu
