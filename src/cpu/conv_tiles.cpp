#include "src/cpu/conv_tiles.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "src/cpu/copy.hpp"
#include "src/cpu/elementwise_loops.hpp"
#include "src/cpu/move.hpp"

namespace shoal::cpu {
namespace {

/// Calls visit(box) with axes for `count` channels from `first` added to `box`. Track `own` is an
/// operand's, and `others` has the strides of the channels on the rest. Blocks take up to three
/// boxes: the whole ones, and the parts before and after them.
template <class Visit>
void with_channels(const Nest& box, int own, const ConvBlocks& blocks, Index stride, Index first,
                   Index count, const Nest::Offsets& others, const Visit& visit) {
  const auto add = [&](Index start, Index lanes, Index repeats) {
    if (lanes == 0 || repeats == 0) return;
    Nest part = box;
    Nest::Axis inner{lanes, others};
    Nest::Axis outer{repeats, {}};
    for (int track = 0; track < Nest::kTracks; ++track) {
      outer.strides[track] = lanes * others[track];
      part.origin[track] += (start - first) * others[track];
    }
    inner.strides[own] = blocks.size == 0 ? stride : blocks.lane_stride;
    outer.strides[own] = stride;
    part.origin[own] += blocks.offset(start, stride);
    part.add(inner);
    part.add(outer);
    visit(part);
  };
  const Index head =
      blocks.size == 0 ? count : std::min(round_up(first, blocks.size) - first, count);
  add(first, head, 1);
  if (head == count) return;
  const Index tail = (count - head) % blocks.size;
  add(first + head, blocks.size, (count - head) / blocks.size);
  add(first + count - tail, tail, 1);
}

}  // namespace

Index even_step(Index extent, Index most) {
  return ceil_div(extent, ceil_div(extent, std::max<Index>(most, 1)));
}

Indices spatial_tile(const ConvJob& job, Index pixels, Index widest) {
  const auto& [deep, high, wide] = job.axes;
  const Index width =
      even_step(wide.out, std::min(pixels, std::max(widest, pixels / (deep.out * high.out))));
  // Square across the other two axes, which keeps the halo small.
  const Index rows = std::max<Index>(pixels / width, 1);
  const auto side = static_cast<Index>(std::sqrt(static_cast<double>(rows)));
  const Index height = even_step(high.out, rows / std::min(deep.out, side));
  return {1, 1, even_step(deep.out, rows / height), height, width};
}

Indices buffer_strides(const Indices& extents, bool channels_last) {
  Indices strides = {};
  Index stride = 1;
  for (const int axis : channels_last ? std::array{1, 4, 3, 2, 0} : std::array{4, 3, 2, 1, 0}) {
    strides[axis] = stride;
    stride *= extents[axis];
  }
  return strides;
}

bool has_channels_last(const Indices& strides, const ConvBlocks& blocks) {
  if (blocks.size > 1) return true;
  const auto is_denser = [&](Index stride) {
    return stride != 0 && std::abs(stride) < std::abs(strides[1]);
  };
  return strides[1] != 0 && std::none_of(strides.begin() + 2, strides.end(), is_denser);
}

std::array<Samples, ConvJob::kSpatial> all_that_is_read(const ConvJob& job, const Region& region) {
  std::array<Samples, ConvJob::kSpatial> samples = {};
  for (int i = 0; i < ConvJob::kSpatial; ++i) {
    samples[i] = {job.axes[i].source(region.first[i + 2], 0), 1,
                  job.axes[i].reach(region.count[i + 2])};
  }
  return samples;
}

bool is_small_window(const ConvJob& job, const Indices& extents) {
  auto bytes = static_cast<double>(job.element_size());
  for (const Index extent : extents) bytes *= static_cast<double>(extent);
  return bytes <= 16 << 20;
}

void stage(InstructionSet set, const ConvJob& job, const Region& region,
           const std::array<Samples, ConvJob::kSpatial>& samples, std::byte* to,
           const Indices& strides) {
  Nest box;
  const auto add = [&](int axis, Index skipped, Index coordinate, Index step, Index count) {
    box.origin[Move::kTo] += skipped * strides[axis];
    box.origin[Move::kFrom] += coordinate * job.x_strides[axis];
    box.add({count, {strides[axis], count > 1 ? step * job.x_strides[axis] : 0}});
  };
  for (int i = ConvJob::kSpatial - 1; i >= 0; --i) {
    const auto [first, step, count] = samples[i];
    const Index begin = ceil_div(std::max<Index>(-first, 0), step);
    const Index end = std::min(count, ceil_div(std::max<Index>(job.axes[i].in - first, 0), step));
    if (begin >= end) return;
    add(i + 2, begin, first + begin * step, step, end - begin);
  }
  add(0, 0, region.first[0], 1, region.count[0]);
  with_channels(box, Move::kFrom, job.x_blocks, job.x_strides[1], region.first[1] * job.inputs,
                region.count[1] * job.inputs, {strides[1]},
                [&](const Nest& part) { Move(set, job.element_size(), part)(job.x, to); });
}

void write_region(InstructionSet set, const ConvJob& job, const Region& region,
                  const std::byte* from, const Indices& strides, bool finishes) {
  const bool adds = finishes && job.has_bias;
  const Index bias_stride = adds ? job.bias_stride : 0;
  const Index first_filter = region.first[1] * job.outputs;
  Nest box;
  for (const int axis : {4, 3, 2, 0}) {
    box.add({region.count[axis], {job.y_strides[axis], strides[axis]}});
    box.origin[ElementwiseJob::kOut] += region.first[axis] * job.y_strides[axis];
  }
  box.origin[ElementwiseJob::kB] = first_filter * bias_stride;
  const auto write = [&](const Nest& nest) {
    if (!adds && !(finishes && job.relu)) {
      copy_nest(set, 1, job.element_size(), nest, from, job.y);
      return;
    }
    run_on_threads(set, 1,
                   {.function = adds ? Function::add : Function::first,
                    .computed = job.dtype,
                    .relu = job.relu,
                    .a = {Source::Kind::memory, job.dtype, from},
                    .b = {Source::Kind::memory, job.dtype, job.bias},
                    .out = job.y,
                    .out_dtype = job.dtype,
                    .nest = nest.ordered_by(ElementwiseJob::kOut)});
  };
  with_channels(box, ElementwiseJob::kOut, job.y_blocks, job.y_strides[1], first_filter,
                region.count[1] * job.outputs, {0, strides[1], bias_stride}, write);
}

PackedWeights::PackedWeights(const ConvJob& job, bool channels_last, Arena& arena)
    : job_(job), nest_(weights_to_packed(job, channels_last)) {
  if (!is_packed(nest_, Move::kFrom) && nest_.count() > 0)
    copy_ = arena.take<std::byte>(nest_.count() * job.element_size());
}

void PackedWeights::fill(const Context& ctx) const {
  if (copy_ == nullptr) return;
  const Index size = job_.element_size();
  copy_nest(ctx.instruction_set(), threads_for(ctx, nest_.count() * size), size, nest_, job_.w,
            copy_);
}

void PackedBias::fill() const {
  const Index size = job_.element_size();
  for (Index i = 0; job_.has_bias && i < job_.groups * job_.outputs; ++i) {
    std::memcpy(copy_ + i * size,
                static_cast<const std::byte*>(job_.bias) + i * job_.bias_stride * size, size);
  }
}

std::byte* Window::prepare(const ConvJob& job, const Region& region) {
  bool reads_padding = false;
  bool is_as_before = latest_.has_value();
  for (int i = 0; i < ConvJob::kSpatial; ++i) {
    const ConvAxis& axis = job.axes[i];
    const Index start = axis.source(region.first[i + 2], 0);
    reads_padding = reads_padding || start < 0 || start + axis.reach(region.count[i + 2]) > axis.in;
    is_as_before =
        is_as_before && (axis.is_pointwise() || latest_->first[i + 2] == region.first[i + 2]);
  }
  // The first time always, so that lanes whose results are dropped meet no stray subnormals.
  if (!latest_ || (reads_padding && !is_as_before)) std::memset(data_, 0, bytes_);
  latest_ = region;
  return data_;
}

}  // namespace shoal::cpu
