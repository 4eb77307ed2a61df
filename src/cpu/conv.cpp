// Chooses the CPU's way to convolve.

#include <algorithm>
#include <utility>

#include "src/cpu/conv_tiles.hpp"
#include "src/cpu/stencil.hpp"

namespace shoal::cpu {
namespace {

/// With the rows of a kernel of one tap joined into one, as far as the strides allow.
ConvJob with_long_rows(ConvJob job) {
  ConvAxis& row = job.axes.back();
  if (job.pixels() == 1 && std::ranges::all_of(job.axes, &ConvAxis::is_pointwise)) {
    row.in = row.out = std::exchange(job.batch, 1);  // Images of one pixel make a row together.
    std::swap(job.x_strides.front(), job.x_strides.back());
    std::swap(job.y_strides.front(), job.y_strides.back());
    return job;
  }
  for (int axis = ConvJob::kRank - 2; axis >= 2; --axis) {
    ConvAxis& outer = job.axes[axis - 2];
    if (!row.is_pointwise() || !outer.is_pointwise() ||
        job.x_strides[axis] != job.x_strides.back() * row.in ||
        job.y_strides[axis] != job.y_strides.back() * row.in || row.in == 1) {
      break;
    }
    row.in = row.out = row.in * outer.in;
    outer = {};
    job.x_strides[axis] = job.y_strides[axis] = 0;
  }
  return job;
}

/// With an interleaved batch as the last spatial axis. The first must be unused.
ConvJob with_batch_as_rows(ConvJob job) {
  job.axes = {job.axes[1], job.axes[2], {job.batch, job.batch}};
  job.batch = 1;
  for (Indices* of : {&job.x_strides, &job.y_strides}) *of = {0, (*of)[1], (*of)[3], (*of)[4], 1};
  const Indices w = job.w_strides;
  job.w_strides = {w[0], w[1], w[3], w[4], 0};
  return job;
}

/// The share of the lanes that do useful work, in vectors that cover `width` elements.
double vector_fill(const Context& ctx, const ConvJob& job, Index width) {
  const Index lanes = stencil_kernel(ctx.instruction_set(), job.dtype).lanes;
  return lanes > 1 ? static_cast<double>(width) / static_cast<double>(round_up(width, lanes)) : 0;
}

double row_fill(const Context& ctx, const ConvJob& job) {
  const auto& [deep, high, wide] = job.axes;
  // Short rows are joined, with the gaps that their halos leave.
  const Index rows = std::clamp<Index>(high.out, 1, 64);
  const Index joined = (rows - 1) * ceil_div(wide.reach(wide.out), wide.stride) + wide.out;
  return std::max(vector_fill(ctx, job, wide.out),
                  vector_fill(ctx, job, joined) * static_cast<double>(rows * wide.out) /
                      static_cast<double>(std::max<Index>(joined, 1)));
}

/// From here on the direct kernel outruns BLAS, which has to copy patches.
constexpr double kFillToBeatBlas = 0.75;

bool has_filters_innermost(const ConvJob& job) {
  return job.y_strides[1] == 1 && job.x_blocks.size == 0 && job.y_blocks.size == 0 &&
         (job.inputs <= 4 || has_channels_last(job.x_strides));
}

/// Longer sums hide the copies that the other kernels make of an interleaved batch.
bool suits_vectors_of_images(const Context& ctx, const ConvJob& job) {
  return job.x_strides[0] == 1 && job.y_strides[0] == 1 && job.axes[0].is_pointwise() &&
         job.axes[0].in == 1 && (job.has_few_channels() || job.terms() <= 512) &&
         vector_fill(ctx, job, job.batch) >= kFillToBeatBlas;
}

/// The other kernels first reorder the weights, which takes as long as the sums of 35 to 110 pixels
/// in the widest vectors. The direct one reads them where they lie, but threads share only pixels.
bool has_too_few_pixels(const Context& ctx, const ConvJob& job) {
  return !job.keeps_weights && ctx.instruction_set() == InstructionSet::avx512 &&
         job.batch >= ctx.threads() && job.batch * job.pixels() <= (job.taps() == 1 ? 256 : 100) &&
         row_fill(ctx, job) >= kFillToBeatBlas;
}

std::size_t convolve(const Context& ctx, const ConvJob& given, std::byte* workspace, bool runs) {
  if (suits_vectors_of_images(ctx, given))
    return convolve_directly(ctx, with_batch_as_rows(given), workspace, runs);
  const ConvJob job = with_long_rows(given);
  if (const auto bytes = convolve_across_channels(ctx, job, workspace, runs)) return *bytes;
  const bool suits_filters = has_filters_innermost(job) && suits_vectors_of_filters(ctx, job);
  // After oneDNN, ReLU is a pass of its own, which only long sums hide. But with few vectors of
  // filters, the direct kernel loses more than that.
  const Index vectors =
      ceil_div(job.outputs, stencil_kernel(ctx.instruction_set(), job.dtype).lanes);
  const bool fuses_relu = job.relu && vectors > 1 && job.terms() < (vectors > 2 ? 800 : 128);
  if (suits_filters && (job.has_few_channels() || fuses_relu))
    return convolve_across_filters(ctx, job, workspace, runs);
  // For a kernel of one tap, transposing to oneDNN's layout and back costs as much as the sums.
  const bool is_one_tap = job.taps() == 1 && job.x_strides[4] == 1 && job.y_strides[4] == 1 &&
                          job.y_blocks.size == 0 && row_fill(ctx, job) >= 0.85;
  if (job.has_few_channels() || is_one_tap || has_too_few_pixels(ctx, job))
    return convolve_directly(ctx, job, workspace, runs);
  if (const auto bytes = convolve_by_onednn(ctx, job, workspace, runs)) return *bytes;
  if (suits_filters) return convolve_across_filters(ctx, job, workspace, runs);
  if (row_fill(ctx, job) >= kFillToBeatBlas) return convolve_directly(ctx, job, workspace, runs);
  return convolve_by_patches(ctx, job, workspace, runs);
}

}  // namespace

bool prefers_channels_last(const Context& ctx, const ConvJob& job) {
  if (job.has_few_channels() || job.batch == 0) return false;
  const double fill = row_fill(ctx, job);
  return fill < kFillToBeatBlas ||
         (suits_vectors_of_filters(ctx, job) && vector_fill(ctx, job, job.outputs) >= fill) ||
         convolve_by_onednn(ctx, job, nullptr, false).has_value();
}

std::size_t workspace_size(const Context& ctx, const ConvJob& job) {
  return convolve(ctx, job, nullptr, false);
}

void run(const Context& ctx, const ConvJob& job, std::byte* workspace) {
  convolve(ctx, job, workspace, true);
}

}  // namespace shoal::cpu
