#include <algorithm>
#include <array>

#include "solvers/cuda/products.hpp"
#include "src/cuda/stage.cuh"

namespace shoal::cuda {
namespace {

/// A factor of exactly 1 leaves an infinity as it is, which complex multiplication would not.
template <class T>
__device__ T times(T factor, T value) {
  return factor == T{1} ? value : factor * value;
}

/// A block takes several products through shared memory, and a thread 2 by 2 entries of one.
template <class T>
class SmallProducts {
 public:
  static constexpr int kThreads = 128;

  explicit SmallProducts(const Products<T>& products)
      : m_(static_cast<int>(products.c.core.rows)),
        n_(static_cast<int>(products.c.core.cols)),
        k_(static_cast<int>(products.a.core.cols)),
        per_block_(kElementsPerBlock / std::max({m_ * n_, m_ * k_, k_ * n_})),
        down_(ceil_div(m_, 2)),
        across_(ceil_div(n_, 2)),
        a_(products.a, per_block_),
        b_(products.b, per_block_),
        c_(products.c, per_block_),
        alpha_(products.alpha),
        beta_(products.beta),
        conjugate_a_(products.conjugate_a),
        conjugate_b_(products.conjugate_b),
        count_(products.count) {}

  [[nodiscard]] Grid grid() const {
    return {ceil_div<Index>(count_, per_block_), static_cast<std::size_t>(per_block_) * distance()};
  }

  __device__ void operator()() const {
    const Index first = Index{blockIdx.x} * per_block_;
    const auto count = static_cast<int>(std::min<Index>(per_block_, count_ - first));
    const SharedMatrices<T> a{shared_memory<T>(), k_ | 1, distance()};
    const SharedMatrices<T> b{a.first + m_ * a.pitch, n_, distance()};
    const SharedMatrices<T> c{b.first + k_ * n_, n_ | 1, distance()};
    a_.fetch(first, count, a);
    b_.fetch(first, count, b);
    finish_fetching();
    const int tiles = count * down_.value() * across_.value();
    for (int tile = static_cast<int>(threadIdx.x); tile < tiles; tile += kThreads) {
      const auto [rest, col] = across_.divide(tile);
      const auto [matrix, row] = down_.divide(rest);
      multiply_tile(a[matrix], b[matrix], c[matrix], row, col);
    }
    __syncthreads();
    c_.visit(first, count, c, [&](int, T& element, T sum) {
      const T product = times(alpha_, sum);
      element = beta_ == T{0} ? product : product + times(beta_, element);
    });
  }

 private:
  static constexpr int kElementsPerBlock = Products<T>::kMaxSize * Products<T>::kMaxSize;

  /// From one product's matrices to the next's. Odd pitches spread columns over the banks.
  [[nodiscard]] constexpr int distance() const {
    return ((m_ * (k_ | 1) + k_ * n_ + m_ * (n_ | 1)) | 1) * static_cast<int>(sizeof(T));
  }

  __device__ void multiply_tile(const T* a, const T* b, T* c, int row, int col) const {
    // Where an extent is odd, the last tile does its first line twice.
    const std::array rows{row, row + down_.value() < m_ ? row + down_.value() : row};
    const std::array cols{col, col + across_.value() < n_ ? col + across_.value() : col};
    std::array<T, 4> sums = {};
#pragma unroll 4
    for (int l = 0; l < k_; ++l) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const T left = a[rows[i / 2] * (k_ | 1) + l];
        const T right = b[l * n_ + cols[i % 2]];
        sums[i] = mul_add(conjugate_a_ ? conjugate(left) : left,
                          conjugate_b_ ? conjugate(right) : right, sums[i]);
      }
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) c[rows[i / 2] * (n_ | 1) + cols[i % 2]] = sums[i];
  }

  int m_;
  int n_;
  int k_;
  int per_block_;
  SmallDivisor down_;
  SmallDivisor across_;
  Stage<const T> a_;
  Stage<const T> b_;
  Stage<T> c_;
  T alpha_;
  T beta_;
  bool conjugate_a_;
  bool conjugate_b_;
  Index count_;
};

template <class T>
struct ScaleOutput {
  static constexpr int kThreads = 256;
  Matrices<T> c;
  T beta;
  Index elements;

  __device__ void operator()() const {
    for (Index i = grid_thread(); i < elements; i += grid_threads()) {
      const Index line = i / c.core.cols;
      T& element = c[line / c.core.rows](line % c.core.rows, i % c.core.cols);
      element = beta == T{0} ? T{0} : times(beta, element);
    }
  }
};

}  // namespace

template <class T>
void Products<T>::multiply(const Queue& queue) const {
  const SmallProducts<T> kernel(*this);
  launch(queue, kernel.grid(), kernel);
}

template <class T>
void Products<T>::scale_output(const Queue& queue) const {
  const ScaleOutput<T> kernel{c, beta, count * c.core.rows * c.core.cols};
  launch(queue, {looping_blocks(queue, ceil_div(kernel.elements, ScaleOutput<T>::kThreads))},
         kernel);
}

#define SHOAL_INSTANTIATE(T) template struct Products<T>;
SHOAL_FOR_EACH_DEVICE_TYPE(SHOAL_INSTANTIATE)
#undef SHOAL_INSTANTIATE

}  // namespace shoal::cuda
