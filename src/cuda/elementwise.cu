// An elementwise job in registers. There are two kernels for each computed type. All else is chosen
// by branches that the whole grid takes alike.

#include <array>

#include "src/cuda/launch.cuh"
#include "src/cuda/queue_of.hpp"
#include "src/elementwise/job.hpp"

namespace shoal::cuda {
namespace {

using Job = ElementwiseJob;

/// The costly functions have a kernel of their own, so that their registers do not slow the rest.
template <class T, bool Costly>
struct Elementwise {
  static constexpr int kThreads = 256;
  /// Enough loads under way to cover the latency of memory.
  static constexpr int kPerThread = Costly ? 1 : 4;
  static constexpr Index kPerBlock = kThreads * kPerThread;
  using Places = std::array<Nest::Offsets, kPerThread>;
  using Values = std::array<T, kPerThread>;

  Job job;
  Index count;

  template <class Body>
  static __device__ void for_each(const Body& body) {
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) body(i);
  }

  template <class From>
  [[nodiscard]] __device__ T computed_from(From value, const Quantizer& quantizer) const {
    if constexpr (sizeof(From) == 1 && std::is_floating_point_v<T>) {
      if (quantizer.is_used()) return quantizer.dequantize<T>(value);
    } else if constexpr (std::is_same_v<T, std::uint8_t>) {
      if (job.computed == DType::boolean) return is_nonzero(value);
    }
    return convert<T>(value);
  }

  [[nodiscard]] __device__ Values load(const Source& source, const Places& places,
                                       int track) const {
    Values values;
    with_kernel_type(source.dtype, [&]<class From>(From) {
      std::array<From, kPerThread> raw;
      for_each([&](int i) { raw[i] = bits_as<From>(source.value); });
      if (source.kind == Source::Kind::memory) {
        for_each([&](int i) { raw[i] = static_cast<const From*>(source.data)[places[i][track]]; });
      }
      if constexpr (sizeof(From) == 8 && !kIsComplex<From>) {
        if (source.kind == Source::Kind::sequence) {
          for_each(
              [&](int i) { raw[i] = bits_as<Sequence<From>>(source.value).at(places[i][track]); });
        }
      }
      for_each([&](int i) { values[i] = computed_from(raw[i], source.quantizer); });
    });
    return values;
  }

  template <class To>
  __device__ void write(Index offset, To value) const {
    static_cast<To*>(job.out)[offset] = value;
  }

  __device__ void store(Index offset, T result) const {
    if (is_comparison(job.function) || job.computed == DType::boolean) {
      if (job.out_dtype == DType::int32) return write<std::int32_t>(offset, is_nonzero(result));
      return write(offset, is_nonzero(result));
    }
    if (job.relu) result = relu(result);
    if constexpr (std::is_floating_point_v<T>) {
      if (job.out_dtype == DType::int8)
        return write(offset, job.out_quantizer.quantize<std::int8_t>(result));
      if (job.out_dtype == DType::uint8)
        return write(offset, job.out_quantizer.quantize<std::uint8_t>(result));
    }
    write(offset, result);
  }

  /// CUDA's powf may be 4 units in the last place off, even where the power is a small integer.
  template <Function F>
  static __device__ T result_of(T a, T b) {
    if constexpr (F == Function::pow && std::is_same_v<T, float>) {
      return static_cast<float>(evaluate<F, double>(a, b));
    } else {
      return convert<T>(evaluate<F>(a, b));
    }
  }

  __device__ void operator()() const {
    for (Index first = blockIdx.x * kPerBlock + threadIdx.x; first < count;
         first += gridDim.x * kPerBlock) {
      // Places past the end repeat this thread's first, which is read before it is written.
      const auto is_inside = [&](int i) { return first + i * kThreads < count; };
      Places places;
      for_each(
          [&](int i) { places[i] = job.nest.offsets(first + (is_inside(i) ? i * kThreads : 0)); });
      Values values = load(job.a, places, Job::kA);
      if (job.function != Function::first) {
        const Values b = load(job.b, places, Job::kB);
        with_function<T>(job.function, [&]<class F>(F) {
          if constexpr (is_costly(F::value) == Costly) {
            for_each([&](int i) { values[i] = result_of<F::value>(values[i], b[i]); });
          }
        });
      }
      for_each([&](int i) {
        if (is_inside(i)) store(places[i][Job::kOut], values[i]);
      });
    }
  }
};

template <class Kernel>
void launch_job(const Queue& queue, const Job& job) {
  const Index count = job.nest.count();
  launch(queue, {looping_blocks(queue, ceil_div(count, Kernel::kPerBlock))}, Kernel{job, count});
}

}  // namespace

void run(const Context& ctx, const ElementwiseJob& job) {
  with_kernel_type(job.computed, [&]<class T>(T) {
    if (is_costly(job.function)) return launch_job<Elementwise<T, true>>(queue_of(ctx), job);
    launch_job<Elementwise<T, false>>(queue_of(ctx), job);
  });
}

}  // namespace shoal::cuda
