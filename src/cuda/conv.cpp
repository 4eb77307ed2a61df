// Convolution on a GPU: directly, or as cuBLAS products with tiles of patches.

#include "src/cuda/conv.hpp"

#include <algorithm>

#include "src/arena.hpp"
#include "src/cuda/backend.hpp"
#include "src/elementwise/job.hpp"

namespace shoal::cuda {
namespace {

bool is_direct(const Context& ctx, const ConvJob& job) {
  if (job.terms() == 0 || ctx.algorithm() == Algorithm::native) return true;
  return ctx.algorithm() == Algorithm::automatic && job.has_few_channels();
}

class Patches {
 public:
  Patches(const Context& ctx, const ConvJob& job, std::byte* workspace)
      : ctx_(ctx), job_(job), arena_(workspace) {
    check_blas_size("conv", std::max(job.terms(), job.outputs));
    // Enough work for each multiprocessor, in no more memory than a large GPU's cache.
    const Index budget = Index{256 << 10} * backend_of(ctx).queue().multiprocessors;
    const Index size = job.element_size();
    const Index columns = std::max<Index>(budget / ((job.terms() + job.outputs) * size), 1);
    pixels_ = std::min(columns, job.batch * job.pixels());
    groups_ = std::min({columns / pixels_, job.groups, kMaxVendorCount});
    weights_ = arena_.take<std::byte>(job.groups * job.outputs * job.terms() * size);
    patches_ = arena_.take<std::byte>(groups_ * job.terms() * pixels_ * size);
    sums_ = arena_.take<std::byte>(groups_ * job.outputs * pixels_ * size);
  }

  [[nodiscard]] std::size_t workspace_size() const { return arena_.used(); }

  template <class T>
  void run_as() const {
    CudaBackend& backend = backend_of(ctx_);
    const Source w{Source::Kind::memory, job_.dtype, job_.w};
    run(ctx_, {.computed = job_.dtype,
               .a = w,
               .b = w,
               .out = weights_,
               .out_dtype = job_.dtype,
               .nest = weights_to_packed(job_, false)});
    const Index terms = job_.terms();
    const Index all_pixels = job_.batch * job_.pixels();
    for (Index group = 0; group < job_.groups; group += groups_) {
      for (Index pixel = 0; pixel < all_pixels; pixel += pixels_) {
        const ConvTile tile{group, std::min(groups_, job_.groups - group), pixel,
                            std::min(pixels_, all_pixels - pixel)};
        const auto rows = static_cast<int>(tile.pixels);
        gather_patches(backend.queue(), job_, tile, patches_);
        Blas<T>::gemm(backend.libraries(), rows, static_cast<int>(job_.outputs),
                      static_cast<int>(terms), 1,
                      {reinterpret_cast<const T*>(patches_), {'N', rows}, rows * terms},
                      {reinterpret_cast<const T*>(weights_) + group * job_.outputs * terms,
                       {'N', static_cast<int>(terms)},
                       job_.outputs * terms},
                      0, {reinterpret_cast<T*>(sums_), {'N', rows}, rows * job_.outputs},
                      static_cast<int>(tile.groups));
        finish_sums(backend.queue(), job_, tile, sums_);
      }
    }
  }

 private:
  const Context& ctx_;
  const ConvJob& job_;
  Arena arena_;
  /// Of a whole tile.
  Index pixels_;
  Index groups_;
  std::byte* weights_;
  std::byte* patches_;
  std::byte* sums_;
};

}  // namespace

std::size_t workspace_size(const Context& ctx, const ConvJob& job) {
  return is_direct(ctx, job) ? 0 : Patches(ctx, job, nullptr).workspace_size();
}

void run(const Context& ctx, const ConvJob& job, std::byte* workspace) {
  if (is_direct(ctx, job)) {
    convolve_directly(backend_of(ctx).queue(), job);
  } else if (job.dtype == DType::float32) {
    Patches(ctx, job, workspace).run_as<float>();
  } else {
    Patches(ctx, job, workspace).run_as<double>();
  }
}

}  // namespace shoal::cuda
