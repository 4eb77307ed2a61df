#pragma once

// What the host code of eigh, qr, svd and lstsq hands to their kernel. T is an OnDevice type.

#include "solvers/cuda/per_matrix.hpp"
#include "solvers/spectral/task.hpp"

namespace shoal::cuda {

enum class SpectralStage : std::uint8_t { whole, before_library, after_library };

/// One launch's part of a batch.
template <class T>
struct SpectralJob {
  spectral::Task task;
  SpectralStage stage;
  int count;
  /// Operands that the op does not have are empty.
  Matrices<const T> a;
  Matrices<const T> b;
  Matrices<T> first;
  Matrices<T> second;
  Matrices<Real<T>> values;
  Matrices<Real<T>> residuals;
  Matrices<std::int32_t> rank;
  Report report;
  /// The Work of `capacity` matrices, or null if each block has its own in shared memory.
  std::byte* scratch;
  int capacity;
  /// Where the library reports on each matrix, and finds those of qr and their taus.
  int* info;
  T** pointers;

  static constexpr std::size_t kArrayAlignment = 256;

  /// Whether each matrix has one thread, and not a block.
  [[nodiscard]] constexpr bool is_solo() const {
    return task.rows <= 8 && task.cols <= 8 && task.sides <= 8;
  }

  /// The libraries need packed matrices.
  [[nodiscard]] constexpr spectral::Placement placement(Index among, Index position) const {
    return {1, among, position, stage == SpectralStage::whole};
  }

  [[nodiscard]] std::size_t bytes_for(Index matrices, std::size_t alignment) const {
    Arena measure(nullptr, alignment);
    const spectral::Work<T> work(task, measure, placement(matrices, 0));
    return measure.used();
  }

  [[nodiscard]] std::size_t shared_bytes() const {
    return bytes_for(is_solo() ? kSoloThreads : 1, sizeof(T));
  }
};

template <class T>
void launch_spectral(const Queue& queue, const SpectralJob<T>& job);

}  // namespace shoal::cuda
