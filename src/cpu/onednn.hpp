#pragma once

// One of oneDNN's convolutions, on packed channels-last memory. It serves versions 2.6 and 3.

#include <dnnl.hpp>
#include <optional>

#include "shoal/tensor.hpp"
#include "src/cpu/conv_tiles.hpp"

namespace shoal::cpu {

/// It runs on as many threads as OpenMP was set to give when it was made.
class OneDnnConv {
 public:
  /// Takes the shapes of `part`, whose groups divide the job's. It adds the bias if there is one,
  /// but applies no ReLU. Nothing if oneDNN has no kernel that is better than shoal's matrix
  /// products. With a plan's job, the kernel comes ready, with weights of its own.
  static std::optional<OneDnnConv> find(const Context& ctx, const ConvJob& job,
                                        const ConvJob& part);

  [[nodiscard]] Index scratch_bytes() const;

  /// Takes what start() needs. `job` must outlive this.
  void reserve(const ConvJob& job, Arena& arena);
  /// Makes the kernel, and brings the weights and the bias to the form in which it reads them.
  void start(const Context& ctx);

  /// Several threads may be in this call, each with its own scratch.
  void run(const void* x, void* y, std::byte* scratch, Index first_group = 0) const;

 private:
  static std::optional<OneDnnConv> describe(const ConvJob& job);
  void reserve_weights(const ConvJob& job, Arena& arena);
  void make_kernel(const Context& ctx);
  [[nodiscard]] Index weights_offset(Index group) const;

  dnnl::convolution_forward::primitive_desc description_;
  dnnl::convolution_forward primitive_;
  dnnl::memory::desc packed_form_;
  dnnl::memory::desc bias_form_;
  int bias_argument_ = DNNL_ARG_BIAS;
  /// The groups that a run takes, and the job's.
  Index groups_ = 1;
  Index all_groups_ = 1;
  std::optional<PackedWeights> packed_;
  std::optional<PackedBias> bias_;
  std::byte* weights_ = nullptr;
  /// Holds the weights of a plan's kernel.
  std::optional<Tensor> kept_;
};

}  // namespace shoal::cpu
