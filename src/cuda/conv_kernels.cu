#include <array>
#include <cmath>
#include <cstdlib>

#include "src/cuda/conv.hpp"
#include "src/cuda/launch.cuh"
#include "src/elementwise/arithmetic.hpp"

namespace shoal::cuda {
namespace {

constexpr int kBlockThreads = 128;

/// An output position, without its channel.
struct Pixel {
  constexpr Pixel(const ConvJob& job, Index number) {
    for (int i = ConvJob::kSpatial - 1; i >= 0; --i) {
      at[i] = number % job.axes[i].out;
      number /= job.axes[i].out;
    }
    image = number;
  }

  Index image = 0;
  std::array<Index, ConvJob::kSpatial> at = {};
};

/// Calls visit(value of x, offset in a filter) for each tap of one channel, in row-major order.
template <class T, class Visit>
__device__ void for_each_tap(const ConvJob& job, const Pixel& pixel, Index channel,
                             const Visit& visit) {
  const T* const x = static_cast<const T*>(job.x) + pixel.image * job.x_strides[0] +
                     job.x_blocks.offset(channel, job.x_strides[1]);
  const auto is_inside = [&](int axis, Index source) {
    return source >= 0 && source < job.axes[axis].in;
  };
  for (Index i = 0; i < job.axes[0].taps; ++i) {
    const Index deep = job.axes[0].source(pixel.at[0], i);
    for (Index j = 0; j < job.axes[1].taps; ++j) {
      const Index high = job.axes[1].source(pixel.at[1], j);
      const bool has_row = is_inside(0, deep) && is_inside(1, high);
      const Index row = deep * job.x_strides[2] + high * job.x_strides[3];
      for (Index k = 0; k < job.axes[2].taps; ++k) {
        const Index wide = job.axes[2].source(pixel.at[2], k);
        visit(has_row && is_inside(2, wide) ? x[row + wide * job.x_strides[4]] : 0,
              i * job.w_strides[2] + j * job.w_strides[3] + k * job.w_strides[4]);
      }
    }
  }
}

template <class T>
__device__ void write_output(const ConvJob& job, const Pixel& pixel, Index filter, T sum) {
  if (job.has_bias) sum += static_cast<const T*>(job.bias)[filter * job.bias_stride];
  Index offset = pixel.image * job.y_strides[0] + job.y_blocks.offset(filter, job.y_strides[1]);
  for (int i = 0; i < ConvJob::kSpatial; ++i) offset += pixel.at[i] * job.y_strides[i + 2];
  static_cast<T*>(job.y)[offset] = job.relu ? relu(sum) : sum;
}

template <class T>
struct Direct {
  static constexpr int kThreads = kBlockThreads;
  ConvJob job;

  [[nodiscard]] constexpr Index count() const {
    return job.batch * job.pixels() * job.groups * job.outputs;
  }

  __device__ void operator()() const {
    const Index filters = job.groups * job.outputs;
    const Index pixels = job.batch * job.pixels();
    // Neighbouring threads write neighbouring outputs.
    const bool channels_last = job.y_strides[1] == 1;
    for (Index number = grid_thread(); number < count(); number += grid_threads()) {
      const Index filter = channels_last ? number % filters : number / pixels;
      const Pixel pixel(job, channels_last ? number / filters : number % pixels);
      const Index first_channel = filter / job.outputs * job.inputs;
      T sum = 0;
      for (Index channel = 0; channel < job.inputs; ++channel) {
        const T* const w =
            static_cast<const T*>(job.w) + filter * job.w_strides[0] + channel * job.w_strides[1];
        for_each_tap<T>(job, pixel, first_channel + channel,
                        [&](T value, Index tap) { sum = std::fma(value, w[tap], sum); });
      }
      write_output(job, pixel, filter, sum);
    }
  }
};

template <class T>
struct GatherPatches {
  static constexpr int kThreads = kBlockThreads;
  ConvJob job;
  ConvTile tile;
  void* patches;

  [[nodiscard]] constexpr Index count() const { return tile.groups * job.inputs * tile.pixels; }

  __device__ void operator()() const {
    for (Index number = grid_thread(); number < count(); number += grid_threads()) {
      const Index channel = number / tile.pixels;
      const Index column = number % tile.pixels;
      Index place = channel * job.taps() * tile.pixels + column;
      for_each_tap<T>(job, Pixel(job, tile.first_pixel + column),
                      tile.first_group * job.inputs + channel, [&](T value, Index) {
                        static_cast<T*>(patches)[place] = value;
                        place += tile.pixels;
                      });
    }
  }
};

template <class T>
struct FinishSums {
  static constexpr int kThreads = kBlockThreads;
  ConvJob job;
  ConvTile tile;
  const void* sums;

  [[nodiscard]] constexpr Index count() const { return tile.groups * job.outputs * tile.pixels; }

  __device__ void operator()() const {
    for (Index number = grid_thread(); number < count(); number += grid_threads()) {
      write_output(job, Pixel(job, tile.first_pixel + number % tile.pixels),
                   tile.first_group * job.outputs + number / tile.pixels,
                   static_cast<const T*>(sums)[number]);
    }
  }
};

template <template <class> class Kernel, class... Arguments>
void launch_for(const Queue& queue, const ConvJob& job, const Arguments&... arguments) {
  const auto start = [&](const auto& kernel) {
    launch(queue, {looping_blocks(queue, ceil_div<Index>(kernel.count(), kBlockThreads))}, kernel);
  };
  if (job.dtype == DType::float32) {
    start(Kernel<float>{job, arguments...});
  } else {
    start(Kernel<double>{job, arguments...});
  }
}

}  // namespace

void convolve_directly(const Queue& queue, const ConvJob& job) { launch_for<Direct>(queue, job); }

void gather_patches(const Queue& queue, const ConvJob& job, const ConvTile& tile, void* patches) {
  launch_for<GatherPatches>(queue, job, tile, patches);
}

void finish_sums(const Queue& queue, const ConvJob& job, const ConvTile& tile, const void* sums) {
  launch_for<FinishSums>(queue, job, tile, sums);
}

}  // namespace shoal::cuda
