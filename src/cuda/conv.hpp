#pragma once

// The kernels of a convolution.

#include "src/conv/job.hpp"
#include "src/cuda/runtime.hpp"

namespace shoal::cuda {

/// Some of the groups, at some of the pixels. Those are counted over all images, in row-major
/// order.
struct ConvTile {
  Index first_group;
  Index groups;
  Index first_pixel;
  Index pixels;
};

/// The whole job, with one thread for each output.
void convolve_directly(const Queue& queue, const ConvJob& job);

/// Writes what each pixel reads, as (groups, terms, pixels).
void gather_patches(const Queue& queue, const ConvJob& job, const ConvTile& tile, void* patches);

/// From sums of shape (groups, outputs, pixels) to y, with the bias and ReLU.
void finish_sums(const Queue& queue, const ConvJob& job, const ConvTile& tile, const void* sums);

}  // namespace shoal::cuda
