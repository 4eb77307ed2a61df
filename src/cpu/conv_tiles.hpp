#pragma once

// What the CPU's ways to convolve share. Each takes a tile of the output at a time, and first
// copies what the tile reads, with its padding, to a buffer in cache.

#include <array>
#include <cstddef>
#include <cstring>
#include <exception>
#include <optional>

#include "src/arena.hpp"
#include "src/conv/job.hpp"
#include "src/cpu/blas.hpp"
#include "src/cpu/tiles.hpp"

namespace shoal::cpu {

using Indices = ConvJob::Indices;

/// A box of the output, over (batch, groups, spatial axes).
struct Region {
  Indices first;
  Indices count;
};

/// The coordinates first, first + step, ... of x on a spatial axis. Some may be padding.
struct Samples {
  Index first;
  Index step;
  Index count;
};

/// Tiles of about `pixels` outputs, in whole rows where those have at most `widest`. Each is within
/// one image and one group.
Indices spatial_tile(const ConvJob& job, Index pixels, Index widest);

/// At most `most`, and as even as possible over `extent`.
Index even_step(Index extent, Index most);

/// For a buffer of these extents, with its channels outermost or innermost.
Indices buffer_strides(const Indices& extents, bool channels_last);

/// Whether an operand's channels are closer together than its pixels.
bool has_channels_last(const Indices& strides, const ConvBlocks& blocks = {});

/// Every coordinate from the first that a region reads to the last.
std::array<Samples, ConvJob::kSpatial> all_that_is_read(const ConvJob& job, const Region& region);

/// Whether a buffer for those is small enough. Wide strides and dilations make it huge.
bool is_small_window(const ConvJob& job, const Indices& extents);

/// Copies samples of a region's images and input channels. Padding is left as it is.
void stage(InstructionSet set, const ConvJob& job, const Region& region,
           const std::array<Samples, ConvJob::kSpatial>& samples, std::byte* to,
           const Indices& strides);

/// Writes a region of y from a buffer. With `finishes`, it adds the bias and applies ReLU.
void write_region(InstructionSet set, const ConvJob& job, const Region& region,
                  const std::byte* from, const Indices& strides, bool finishes);

/// The weights in the order of weights_to_packed(): where they lie, or else in the arena.
class PackedWeights {
 public:
  PackedWeights(const ConvJob& job, bool channels_last, Arena& arena);
  /// Makes the copy, if one is needed.
  void fill(const Context& ctx) const;
  [[nodiscard]] const void* data() const { return copy_ != nullptr ? copy_ : job_.w; }

 private:
  const ConvJob& job_;
  Nest nest_;
  std::byte* copy_ = nullptr;
};

/// The bias without gaps, in the arena.
class PackedBias {
 public:
  PackedBias(const ConvJob& job, Arena& arena)
      : job_(job), copy_(arena.take<std::byte>(job.groups * job.outputs * job.element_size())) {}
  void fill() const;
  /// Null if there is none.
  [[nodiscard]] const void* data() const { return job_.has_bias ? copy_ : nullptr; }

 private:
  const ConvJob& job_;
  std::byte* copy_;
};

/// A buffer for stage(), whose padding is zero.
class Window {
 public:
  Window(Arena& arena, Index bytes) : data_(arena.take<std::byte>(bytes)), bytes_(bytes) {}

  /// Zeroes it, unless the region reads no padding, or the same padding as the last.
  std::byte* prepare(const ConvJob& job, const Region& region);

 private:
  std::byte* data_;
  Index bytes_;
  std::optional<Region> latest_;
};

/// Runs a Method over its tiles. That has `tile`, the extents of one; kCallsBlas; start(), for work
/// before the tiles; and a Worker for each thread, which lays its scratch out in
/// `Worker(method, arena)` and works in `run(region)`.
template <class Method>
class TiledConv {
 public:
  /// With no workspace, this only measures.
  template <class... Extra>
  TiledConv(const Context& ctx, const ConvJob& job, std::byte* workspace, const Extra&... extra)
      : ctx_(ctx),
        arena_(workspace),
        method_(ctx, job, arena_, extra...),
        extents_{job.batch, job.groups, job.axes[0].out, job.axes[1].out, job.axes[2].out} {
    for (int axis = 0; axis < ConvJob::kRank; ++axis)
      tiles_ *= ceil_div(extents_[axis], method_.tile[axis]);
    const double products = static_cast<double>(job.batch * job.groups * job.pixels()) *
                            static_cast<double>(job.outputs * (job.terms() + 16));
    threads_ = static_cast<int>(std::min<Index>(
        threads_for(ctx, static_cast<Index>(std::min(products / 2, 1e18))), tiles_));
    if (Method::kCallsBlas && !blas_allows_concurrent_calls()) threads_ = 1;
    Arena measure;
    const typename Method::Worker worker(method_, measure);
    scratch_bytes_ = static_cast<Index>(measure.used());
    scratch_ = arena_.take<std::byte>(threads_ * scratch_bytes_);
  }

  [[nodiscard]] std::size_t workspace_size() const { return arena_.used(); }

  void run() {
    method_.start(ctx_);
    const int threads_per_tile = threads_ == 1 ? ctx_.threads() : 1;
    const BlasThreads blas_threads(Method::kCallsBlas ? threads_per_tile : 0);
    const int outer_level = omp_get_level();
    std::exception_ptr failure;
    share_out(threads_, tiles_, [&](Index first, Index last) {
      const int thread = omp_get_level() > outer_level ? omp_get_thread_num() : 0;
      try {
        Arena arena(scratch_ + thread * scratch_bytes_);
        typename Method::Worker worker(method_, arena);
        for (Index number = first; number < last; ++number) worker.run(region(number));
      } catch (...) {
#pragma omp critical(shoal_conv_failure)
        failure = std::current_exception();
      }
    });
    if (failure) std::rethrow_exception(failure);
  }

 private:
  [[nodiscard]] Region region(Index number) const {
    Region region = {};
    for (int axis = ConvJob::kRank - 1; axis >= 0; --axis) {
      const Index step = method_.tile[axis];
      const Index along = ceil_div(extents_[axis], step);
      region.first[axis] = number % along * step;
      region.count[axis] = std::min(step, extents_[axis] - region.first[axis]);
      number /= along;
    }
    return region;
  }

  const Context& ctx_;
  Arena arena_;
  Method method_;
  Indices extents_;
  Index tiles_ = 1;
  int threads_ = 1;
  Index scratch_bytes_ = 0;
  std::byte* scratch_ = nullptr;
};

// Each of these returns the workspace that it needs, and runs only if `runs` is set.

template <class Method, class... Extra>
std::size_t convolve_by(const Context& ctx, const ConvJob& job, std::byte* workspace, bool runs,
                        const Extra&... extra) {
  TiledConv<Method> conv(ctx, job, workspace, extra...);
  if (runs) conv.run();
  return conv.workspace_size();
}

std::size_t convolve_directly(const Context& ctx, const ConvJob& job, std::byte* workspace,
                              bool runs);
/// Nothing, and does nothing, unless the job is depthwise with many channels, which are innermost.
std::optional<std::size_t> convolve_across_channels(const Context& ctx, const ConvJob& job,
                                                    std::byte* workspace, bool runs);
/// Whether the next is fast for these shapes. It also needs y's channels to be neighbours, and
/// takes no blocks.
bool suits_vectors_of_filters(const Context& ctx, const ConvJob& job);
std::size_t convolve_across_filters(const Context& ctx, const ConvJob& job, std::byte* workspace,
                                    bool runs);
std::size_t convolve_by_patches(const Context& ctx, const ConvJob& job, std::byte* workspace,
                                bool runs);
/// Nothing, and does nothing, if the build has no oneDNN or that has no fast kernel for the job.
std::optional<std::size_t> convolve_by_onednn(const Context& ctx, const ConvJob& job,
                                              std::byte* workspace, bool runs);

}  // namespace shoal::cpu
