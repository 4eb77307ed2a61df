#pragma once

// One of oneDNN's convolutions, on packed channels-last memory. It serves versions 2.6 and 3.

#include <dnnl.hpp>
#include <optional>

#include "src/cpu/conv_tiles.hpp"

namespace shoal::cpu {

/// It runs on as many threads as OpenMP was set to give when it was made.
class OneDnnConv {
 public:
  /// Takes the job's shapes, and adds its bias if it has one. Nothing if oneDNN has no kernel
  /// that is better than shoal's matrix products.
  static std::optional<OneDnnConv> find(const ConvJob& job);

  [[nodiscard]] Index weights_bytes() const;
  [[nodiscard]] Index scratch_bytes() const;

  /// Makes the kernel, and brings the weights to the form in which it reads them.
  void start(const PackedWeights& weights, std::byte* reordered);

  /// `bias` is packed. Several threads may be in this call, each with its own scratch.
  void run(const void* x, const void* bias, void* y, std::byte* scratch) const;

 private:
  dnnl::convolution_forward::primitive_desc description_;
  dnnl::convolution_forward primitive_;
  dnnl::memory::desc packed_weights_;
  dnnl::memory::desc bias_;
  std::byte* weights_ = nullptr;
};

/// Whether the weights are best packed with their channels innermost, since they lie that way.
inline bool has_weights_last(const ConvJob& job) { return has_channels_last(job.w_strides); }

}  // namespace shoal::cpu
