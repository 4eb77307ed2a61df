// Convolution by oneDNN: on the operands themselves where they are packed channels-last, and
// otherwise on tiles that are brought to that form in cache.

#include <algorithm>
#include <limits>

#include "src/cpu/copy.hpp"
#include "src/cpu/onednn.hpp"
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

std::optional<std::size_t> convolve_in_place(const Context& ctx, const ConvJob& job,
                                             std::byte* workspace, bool runs) {
  const auto has_window_of_padding = [](const ConvAxis& axis) {
    return axis.pad >= axis.reach(1) || axis.source(axis.out - 1, 0) >= axis.in ||
           axis.dilation > axis.in;
  };
  // oneDNN's ReLU turns NaN to 0, so shoal's own is applied to tiles while they are in cache.
  if (job.relu || job.x_blocks.size > 0 || job.y_blocks.size > 0 ||
      !is_usable_in_place(input_extents(job), job.x_strides) ||
      !is_usable_in_place(output_extents(job), job.y_strides) ||
      std::ranges::any_of(job.axes, has_window_of_padding)) {
    return std::nullopt;
  }
  const BlasThreads threads(ctx.threads());
  std::optional<OneDnnConv> conv = OneDnnConv::find(job);
  if (!conv) return std::nullopt;
  Arena arena(workspace);
  const PackedWeights weights(job, has_weights_last(job), arena);
  std::byte* const reordered = arena.take<std::byte>(conv->weights_bytes());
  std::byte* const scratch = arena.take<std::byte>(conv->scratch_bytes());
  auto* const bias = arena.take<float>(job.groups * job.outputs);
  if (runs) {
    for (Index i = 0; job.has_bias && i < job.groups * job.outputs; ++i)
      bias[i] = static_cast<const float*>(job.bias)[i * job.bias_stride];
    weights.fill(ctx);
    conv->start(weights, reordered);
    conv->run(job.x, job.has_bias ? bias : nullptr, job.y, scratch);
  }
  return arena.used();
}

/// One tile as a job of its own, whose padding is part of its input.
ConvJob tile_job(const ConvJob& job) {
  Index read_per_pixel = job.inputs;
  for (const ConvAxis& axis : job.axes) read_per_pixel *= std::min(axis.stride, axis.reach(1));
  constexpr Index kBudget = 512 << 10;  // Both buffers stay in the L2 cache.
  const Index pixels =
      std::max<Index>(kBudget / (job.groups * (read_per_pixel + job.outputs) * kSize), 64);
  const Indices tile = spatial_tile(job, pixels, 256);
  ConvJob part = job;
  part.has_bias = false;
  part.batch = even_step(job.batch, pixels / (tile[2] * tile[3] * tile[4]));
  for (int i = 0; i < ConvJob::kSpatial; ++i) {
    ConvAxis& axis = part.axes[i];
    axis = {axis.reach(tile[i + 2]), tile[i + 2], axis.taps, axis.stride, axis.dilation, 0};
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
        weights(of, has_weights_last(of), arena),
        reordered(arena.take<std::byte>(conv.weights_bytes())),
        tile(output_extents(part)),
        window(buffer_strides(input_extents(part), true)),
        results(buffer_strides(tile, true)) {
    tile[1] = job.groups;
  }

  void start(const Context& ctx) {
    weights.fill(ctx);
    const BlasThreads alone(1);
    conv.start(weights, reordered);
  }

  class Worker;

  const ConvJob& job;
  InstructionSet set;
  OneDnnConv conv;
  PackedWeights weights;
  std::byte* reordered;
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
    stage(method_.set, job, region, all_that_is_read(job, region), window, method_.window);
    const BlasThreads alone(1);
    method_.conv.run(window, nullptr, results_, scratch_);
    write_region(method_.set, job, region, results_, method_.results, true);
  }

 private:
  const Tiled& method_;
  Window window_;
  std::byte* results_;
  std::byte* scratch_;
};

std::optional<OneDnnConv> find_for_one_thread(const ConvJob& part) {
  if (!is_small_window(part, input_extents(part))) return std::nullopt;
  const BlasThreads alone(1);
  return OneDnnConv::find(part);
}

}  // namespace

std::optional<std::size_t> convolve_by_onednn(const Context& ctx, const ConvJob& job,
                                              std::byte* workspace, bool runs) {
  if (job.dtype != DType::float32) return std::nullopt;
  try {
    if (const auto bytes = convolve_in_place(ctx, job, workspace, runs)) return bytes;
    const ConvJob part = tile_job(job);
    const std::optional<OneDnnConv> conv = find_for_one_thread(part);
    if (!conv) return std::nullopt;
    return convolve_by<Tiled>(ctx, job, workspace, runs, part, *conv);
  } catch (const dnnl::error& error) {
    fail<SystemError>("conv", "oneDNN {} (status {})", error.what(),
                      static_cast<int>(error.status));
  }
}

}  // namespace shoal::cpu
