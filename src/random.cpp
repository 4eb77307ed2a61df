#include "shoal/random.hpp"

#include <omp.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <span>
#include <utility>

#include "src/backend.hpp"
#include "src/fail.hpp"
#include "src/loop_nest.hpp"
#include "src/overlap.hpp"
#include "src/scalar.hpp"

namespace shoal {
namespace {

// The tracks of a LoopNest: bytes into the view, and the position in row-major order.
constexpr int kBytes = 0;
constexpr int kPosition = 1;

constexpr Index kElementsPerThread = 1 << 14;

/// The SplitMix64 sequence, which can be entered at any position.
class RandomStream {
 public:
  explicit RandomStream(std::uint64_t seed) : state_(scramble(seed)) {}

  [[nodiscard]] RandomStream skip(std::uint64_t draws) const {
    RandomStream later = *this;
    later.state_ += draws * kStep;
    return later;
  }

  std::uint64_t bits() { return scramble(state_ += kStep); }

  /// In [0, bound), for a bound under 2^32.
  Index below(Index bound) {
    return static_cast<Index>(((bits() >> 32) * static_cast<std::uint64_t>(bound)) >> 32);
  }

  /// In [-1, 1), from one draw per part. It takes only the bits that T holds, since rounding more
  /// of them could give 1.
  template <class T>
  T uniform() {
    if constexpr (kIsComplex<T>) {
      return {uniform<Real<T>>(), uniform<Real<T>>()};
    } else {
      constexpr int kUnusedBits = 64 - std::numeric_limits<T>::digits;
      return static_cast<T>(static_cast<std::int64_t>(bits()) >> kUnusedBits) * kEpsilon<T>;
    }
  }

 private:
  static constexpr std::uint64_t kStep = 0x9e3779b97f4a7c15;

  static std::uint64_t scramble(std::uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  std::uint64_t state_;
};

void check_arguments(std::string_view op, const View& matrices, const RandomOptions& options) {
  if (std::ranges::find(kFloatingDTypes, matrices.dtype()) == kFloatingDTypes.end()) {
    fail(op, "the matrices are {}, but must be floating-point", name_of(matrices.dtype()));
  }
  const auto refuse_shape = [&](std::string_view reason) {
    fail(op, "the matrices have shape {} and strides {}, {}", to_string(matrices.shape()),
         to_string(matrices.strides()), reason);
  };
  if (matrices.rank() < 2) refuse_shape("but need at least 2 axes");
  if (may_overlap_itself(matrices.layout())) refuse_shape("so their elements overlap");
  if (matrices.count() > 0 && matrices.data() == nullptr) refuse_shape("but a null pointer");
  if (matrices.device().kind != DeviceKind::cpu) {
    fail(op, "the matrices are on {}; fill host memory, then copy it",
         to_string(matrices.device()));
  }
  if (options.first_index < 0) {
    fail(op, "first_index is {}, but must be 0 or more", options.first_index);
  }
}

/// Loops over the first `rank` axes, in the order of memory.
LoopNest leading_axes(const View& matrices, int rank) {
  const Layout positions(matrices.shape().axes(0, rank));
  const auto size = static_cast<Index>(size_of(matrices.dtype()));
  LoopNest nest;
  for (int axis = 0; axis < rank; ++axis) {
    nest.add_axis(
        {positions.extent(axis), {matrices.strides()[axis] * size, positions.stride(axis)}},
        kBytes);
  }
  return nest;
}

int threads_for(const Context& ctx, const View& matrices) {
  return static_cast<int>(
      std::clamp<Index>(matrices.count() / kElementsPerThread, 1, ctx.threads()));
}

/// Each element takes the draws at its row-major position in the whole batch.
template <class T>
void fill_uniform(const Context& ctx, const View& matrices, const RandomOptions& options) {
  const int rank = matrices.rank();
  const auto draws_per_matrix =
      static_cast<std::uint64_t>(matrices.shape().axes(rank - 2, rank).count() * kParts<T>);
  const RandomStream first =
      RandomStream(options.seed)
          .skip(static_cast<std::uint64_t>(options.first_index) * draws_per_matrix);

  LoopNest nest = leading_axes(matrices, rank);
  constexpr Index kRun = 256;
  const LoopNest::Axis inner = nest.take_inner_axis(16);
  const Index others = nest.count();
  const int threads = threads_for(ctx, matrices);

  // Consecutive runs lie side by side, so short axes that were passed over still fill cache lines.
#pragma omp parallel for num_threads(threads) if (threads > 1) schedule(static)
  for (Index run = 0; run < ceil_div(inner.extent, kRun) * others; ++run) {
    const LoopNest::Offsets start = nest.offsets(run % others);
    const Index begin = run / others * kRun;
    const Index end = std::min(begin + kRun, inner.extent);
    auto* const bytes = static_cast<std::byte*>(matrices.data()) + start[kBytes];
    for (Index i = begin; i < end; ++i) {
      const Index position = start[kPosition] + i * inner.strides[kPosition];
      const T value =
          first.skip(static_cast<std::uint64_t>(position * kParts<T>)).template uniform<T>();
      std::memcpy(bytes + i * inner.strides[kBytes], &value, sizeof(T));
    }
  }
}

/// Builds U diag(singular values) V in double precision. U and V are each about log2(n) rounds of
/// plane rotations between random pairs of rows: enough to be dense, at O(n^2 log n) cost.
template <bool Complex>
class InvertibleBuilder {
 public:
  static constexpr Index kPlanes = Complex ? 2 : 1;

  static std::size_t scratch_bytes(Index n) {
    return round_up(static_cast<std::size_t>(n * n * kPlanes + 2 * n) * sizeof(double), kAlignment);
  }

  InvertibleBuilder(Index n, double condition, void* scratch)
      : n_(n),
        singular_values_(static_cast<double*>(scratch)),
        entries_(singular_values_ + n),
        order_(reinterpret_cast<Index*>(entries_ + n * n * kPlanes), static_cast<std::size_t>(n)) {
    const auto steps = static_cast<double>(std::max<Index>(n - 1, 1));
    for (Index i = 0; i < n; ++i) {
      singular_values_[i] = std::pow(condition, -static_cast<double>(i) / steps);
    }
  }

  void build(RandomStream random) {
    std::fill_n(entries_, n_ * n_ * kPlanes, 0.0);
    std::iota(order_.begin(), order_.end(), 0);
    shuffle(random);
    for (Index i = 0; i < n_; ++i) {
      const auto [cosine, sine] = unit_pair(random.uniform<double>());
      const double value = random.below(2) == 0 ? singular_values_[i] : -singular_values_[i];
      row(i)[order_[i]] = Complex ? value * cosine : value;
      if constexpr (Complex) row(i)[n_ + order_[i]] = value * sine;
    }
    mix_rows(random);
    transpose();
    mix_rows(random);
  }

  template <class T>
  [[nodiscard]] T entry(Index i, Index j) const {
    if constexpr (Complex) {
      return T(std::complex<double>(row(i)[j], row(i)[n_ + j]));
    } else {
      return static_cast<T>(row(i)[j]);
    }
  }

 private:
  using Scalar = std::conditional_t<Complex, std::complex<double>, double>;

  /// The cosine and sine whose half angle has this tangent, which needs no trigonometry.
  template <class T>
  static std::pair<double, T> unit_pair(T tangent) {
    const double square =
        std::real(tangent) * std::real(tangent) + std::imag(tangent) * std::imag(tangent);
    const double scale = 1 / (1 + square);
    return {(1 - square) * scale, tangent * (2 * scale)};
  }

  /// A row holds its real parts, then its imaginary ones.
  [[nodiscard]] double* row(Index i) const { return entries_ + i * n_ * kPlanes; }

  void shuffle(RandomStream& random) {
    for (Index i = 1; i < n_; ++i) std::swap(order_[i], order_[random.below(i + 1)]);
  }

  void transpose() {
    for (Index plane = 0; plane < kPlanes * n_; plane += n_) {
      for (Index i = 0; i < n_; ++i) {
        for (Index j = 0; j < i; ++j) std::swap(row(i)[plane + j], row(j)[plane + i]);
      }
    }
  }

  void mix_rows(RandomStream& random) {
    if (n_ == 1) return;
    const auto rounds = static_cast<int>(std::bit_width(order_.size())) + 1;
    for (int round = 0; round < rounds; ++round) {
      shuffle(random);
      // With an odd count, the last row pairs with the first, so that none is left out.
      for (Index i = 0; i < n_; i += 2) {
        rotate(row(order_[i]), row(order_[i + 1 < n_ ? i + 1 : 0]), random.uniform<Scalar>());
      }
    }
  }

  /// Multiplies two rows by the unitary [[c, s], [-conj(s), c]].
  void rotate(double* __restrict x, double* __restrict y, Scalar tangent) const {
    const auto [c, sine] = unit_pair(tangent);
    const double s = std::real(sine);
    for (Index j = 0; j < n_; ++j) {
      const double xr = x[j];
      const double yr = y[j];
      if constexpr (Complex) {
        const double xi = x[n_ + j];
        const double yi = y[n_ + j];
        x[j] = c * xr + s * yr - sine.imag() * yi;
        y[j] = c * yr - s * xr - sine.imag() * xi;
        x[n_ + j] = c * xi + s * yi + sine.imag() * yr;
        y[n_ + j] = c * yi - s * xi + sine.imag() * xr;
      } else {
        x[j] = c * xr + s * yr;
        y[j] = c * yr - s * xr;
      }
    }
  }

  Index n_;
  double* singular_values_;
  double* entries_;
  std::span<Index> order_;
};

/// Each matrix has a stream of its own, seeded by the draw at its index.
template <class T>
void fill_invertible(const Context& ctx, const View& matrices, double condition,
                     const RandomOptions& options) {
  using Builder = InvertibleBuilder<kIsComplex<T>>;
  const int batch_rank = matrices.rank() - 2;
  const Index n = matrices.shape().back();
  const Index row_step = matrices.strides()[batch_rank] * Index{sizeof(T)};
  const Index column_step = matrices.strides().back() * Index{sizeof(T)};
  const LoopNest nest = leading_axes(matrices, batch_rank);
  const RandomStream seeds =
      RandomStream(options.seed).skip(static_cast<std::uint64_t>(options.first_index));

  const auto threads = static_cast<int>(std::min<Index>(threads_for(ctx, matrices), nest.count()));
  const std::size_t scratch_bytes = Builder::scratch_bytes(n);
  const auto scratch = make_cpu_backend()->allocate(scratch_bytes * threads, DeviceKind::cpu);

#pragma omp parallel num_threads(threads) if (threads > 1)
  {
    Builder builder(n, condition,
                    static_cast<std::byte*>(scratch.get()) + scratch_bytes * omp_get_thread_num());
#pragma omp for schedule(static)
    for (Index matrix = 0; matrix < nest.count(); ++matrix) {
      const LoopNest::Offsets start = nest.offsets(matrix);
      builder.build(RandomStream(seeds.skip(static_cast<std::uint64_t>(start[kPosition])).bits()));
      auto* const bytes = static_cast<std::byte*>(matrices.data()) + start[kBytes];
      for (Index i = 0; i < n; ++i) {
        for (Index j = 0; j < n; ++j) {
          const T value = builder.template entry<T>(i, j);
          std::memcpy(bytes + i * row_step + j * column_step, &value, sizeof(T));
        }
      }
    }
  }
}

}  // namespace

void random_uniform(Context& ctx, const View& matrices, const RandomOptions& options) {
  check_arguments("random_uniform", matrices, options);
  if (matrices.count() == 0) return;
  with_floating_type(matrices.dtype(),
                     [&]<class T>(T /*type*/) { fill_uniform<T>(ctx, matrices, options); });
}

void random_invertible(Context& ctx, const View& matrices, double condition,
                       const RandomOptions& options) {
  constexpr std::string_view kOp = "random_invertible";
  check_arguments(kOp, matrices, options);
  if (matrices.shape()[matrices.rank() - 2] != matrices.shape().back()) {
    fail(kOp, "the matrices have shape {}, but must be square", to_string(matrices.shape()));
  }
  if (!std::isfinite(condition) || condition < 1) {
    fail(kOp, "condition is {}, but must be finite and at least 1", condition);
  }
  if (matrices.count() == 0) return;
  with_floating_type(matrices.dtype(), [&]<class T>(T /*type*/) {
    fill_invertible<T>(ctx, matrices, condition, options);
  });
}

}  // namespace shoal
