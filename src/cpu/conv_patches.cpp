// Convolution as matrix products: the weights times a matrix of what each pixel of a tile reads.

#include <algorithm>

#include "src/cpu/conv_tiles.hpp"

namespace shoal::cpu {
namespace {

struct Patches {
  static constexpr bool kCallsBlas = true;

  Patches(const Context& ctx, const ConvJob& of, Arena& arena)
      : job(of),
        set(ctx.instruction_set()),
        reads_last(has_channels_last(of.x_strides, of.x_blocks)),
        writes_last(has_channels_last(of.y_strides, of.y_blocks)),
        weights(of, reads_last, arena) {
    check_blas_size("conv", std::max(job.terms(), job.outputs));
    // Patches that stay in the L2 cache, but enough of them to pay for BLAS's copy of the weights.
    const Index pixel_bytes = (job.terms() + job.outputs) * job.element_size();
    const Index pixels = std::clamp<Index>((16 << 20) / pixel_bytes, 1,
                                           std::max<Index>((512 << 10) / pixel_bytes, 256));
    tile = spatial_tile(job, pixels, pixels);
    tile[0] = even_step(job.batch, pixels / (tile[2] * tile[3] * tile[4]));
  }

  void start(const Context& ctx) const { weights.fill(ctx); }
  [[nodiscard]] Index tile_pixels() const { return tile[0] * tile[2] * tile[3] * tile[4]; }

  class Worker;

  const ConvJob& job;
  InstructionSet set;
  /// The buffers follow x and y, so that no copy has to transpose.
  bool reads_last;
  bool writes_last;
  PackedWeights weights;
  Indices tile = {};
};

class Patches::Worker {
 public:
  Worker(const Patches& method, Arena& arena)
      : method_(method),
        job_(method.job),
        patches_(arena, method.tile_pixels() * job_.terms() * job_.element_size()),
        sums_(arena.take<std::byte>(method.tile_pixels() * job_.outputs * job_.element_size())) {}

  void run(const Region& region) {
    const Index pixels = region.count[0] * region.count[2] * region.count[3] * region.count[4];
    // Patches keep the pitch of a whole tile, so that their padding stays where it is.
    const Index pitch = method_.tile_pixels();
    const bool last = method_.reads_last;
    const Indices strides =
        matrix_strides(region, last ? job_.terms() : 1, last ? 1 : job_.taps() * pitch);
    std::byte* const patches = patches_.prepare(job_, region);
    for (Index tap = 0; tap < job_.taps(); ++tap) {
      std::array<Samples, ConvJob::kSpatial> samples = {};
      for (Index i = ConvJob::kSpatial - 1, rest = tap; i >= 0; rest /= job_.axes[i--].taps) {
        const ConvAxis& axis = job_.axes[i];
        samples[i] = {axis.source(region.first[i + 2], rest % axis.taps), axis.stride,
                      region.count[i + 2]};
      }
      stage(method_.set, job_, region, samples,
            patches + tap * (last ? job_.inputs : pitch) * job_.element_size(), strides);
    }
    if (job_.dtype == DType::float32) {
      multiply<float>(region.first[1], patches, static_cast<int>(pixels));
    } else {
      multiply<double>(region.first[1], patches, static_cast<int>(pixels));
    }
    write_region(method_.set, job_, region, sums_,
                 method_.writes_last ? matrix_strides(region, job_.outputs, 1)
                                     : matrix_strides(region, 1, pixels),
                 true);
  }

 private:
  /// For a matrix of a region's pixels by channels.
  static Indices matrix_strides(const Region& region, Index pixel, Index channel) {
    const Indices& count = region.count;
    return {pixel * count[4] * count[3] * count[2], channel, pixel * count[4] * count[3],
            pixel * count[4], pixel};
  }

  template <class T>
  void multiply(Index group, const std::byte* bytes, int pixels) const {
    const auto terms = static_cast<int>(job_.terms());
    const auto filters = static_cast<int>(job_.outputs);
    const T* const weights =
        static_cast<const T*>(method_.weights.data()) + group * filters * terms;
    const auto* const patches = reinterpret_cast<const T*>(bytes);
    auto* const sums = reinterpret_cast<T*>(sums_);
    const int leading = method_.reads_last ? terms : static_cast<int>(method_.tile_pixels());
    const BlasOperand form{method_.reads_last == method_.writes_last ? 'N' : 'T', leading};
    if (method_.writes_last) {
      Blas<T>::gemm(filters, pixels, terms, 1, weights, {'T', terms}, patches, form, 0, sums,
                    filters);
    } else {
      Blas<T>::gemm(pixels, filters, terms, 1, patches, form, weights, {'N', terms}, 0, sums,
                    pixels);
    }
  }

  const Patches& method_;
  const ConvJob& job_;
  Window patches_;
  std::byte* sums_;
};

}  // namespace

std::size_t convolve_by_patches(const Context& ctx, const ConvJob& job, std::byte* workspace,
                                bool runs) {
  return convolve_by<Patches>(ctx, job, workspace, runs);
}

}  // namespace shoal::cpu
