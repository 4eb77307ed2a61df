#pragma once

// What eigh, qr, svd and lstsq ask of a kernel, and the scratch in which one works.

#include <cstdint>
#include <span>
#include <string_view>

#include "src/arena.hpp"
#include "src/call.hpp"

namespace shoal::spectral {

enum class Kind : std::uint8_t { eigh, qr, svd, lstsq };

/// The largest min(m, n) on own kernels, except for those with vectors of 256 bits or more.
inline constexpr int kMaxOwnSize = 96;

/// The positions of lstsq's other outputs.
inline constexpr int kResidualsOutput = 1;
inline constexpr int kRankOutput = 2;

/// Own kernels factor a `rows` by `cols` matrix as left diag(values) right^T, where eigh has no
/// right factor, and qr has r in place of the last two.
struct Task {
  Kind kind = Kind::eigh;
  int rows = 0;
  int cols = 0;
  /// Whether that matrix is the transpose of a, as it is where a singular value problem is wide.
  bool transposed = false;
  bool upper = false;
  /// The columns of the two factors that are formed.
  int left_cols = 0;
  int right_cols = 0;
  /// Of lstsq.
  int sides = 0;
  double rcond = 0;
  /// Positions among the outputs, or -1: of the vectors, q, u or x; of r or vh; of the values.
  int first = -1;
  int second = -1;
  int values = -1;

  [[nodiscard]] constexpr int m() const { return transposed ? cols : rows; }
  [[nodiscard]] constexpr int n() const { return transposed ? rows : cols; }
  [[nodiscard]] constexpr int order() const { return rows < cols ? rows : cols; }
  [[nodiscard]] constexpr bool is_singular_value_problem() const {
    return kind == Kind::svd || kind == Kind::lstsq;
  }
};

Task task_of(const Call& call);

/// The description of one of these ops. An output's axis 'r' has extent min(m, n), unless options
/// make its matrix square.
Op describe_op(std::string_view name, std::string_view summary, std::span<const OperandSpec> inputs,
               std::span<const OperandSpec> outputs, std::span<const OptionSpec> options);

/// Rotations wait in a log until this many sweeps can be applied in one pass over the vectors.
constexpr int logged_sweeps(int order) { return order <= 8 ? 2 : 8; }

/// Where a Work lies among others. Each of its arrays follows that of the one before.
struct Placement {
  /// Problems side by side in one number.
  int lanes = 1;
  Index count = 1;
  Index position = 0;
  /// Whether columns and arrays have odd lengths, which spreads them over cache sets and banks.
  bool padded = true;
};

/// The scratch of one problem, or of one in each lane. Matrices are column-major.
template <class T>
struct Work {
  using R = Real<T>;

  SHOAL_HOST_DEVICE Work(const Task& task, Arena& arena, const Placement& place)
      : padding(place.padded ? 1 : 0) {
    const auto reals = [&](Index count, int parts = 1) {
      const Index size = (count | padding) * parts * place.lanes;
      return arena.take<R>(size * place.count) + size * place.position;
    };
    const auto matrix = [&](int rows, int cols) { return reals(pitch(rows) * cols, kParts<T>); };
    const int order = task.order();
    const Index log = 2 * Index{logged_sweeps(order)} * order;
    a = matrix(task.rows, task.cols);
    left = matrix(task.rows, task.left_cols);
    right = matrix(task.cols, task.right_cols);
    left_taus = matrix(order, 1);
    right_taus = matrix(order, 1);
    values = reals(order);
    couplings = reals(order);
    scales = reals(task.cols);
    left_log = reals(task.kind == Kind::qr ? 0 : log);
    right_log = reals(task.is_singular_value_problem() ? log : 0);
    const Index ends = 2 * logged_sweeps(order) + 1;
    spans = arena.take<int>(ends * place.count) + ends * place.position;
    status = reals(1);
    b = matrix(task.m(), task.sides);
    coordinates = matrix(order, task.sides);
    x = matrix(task.n(), task.sides);
    residuals = reals(task.sides);
    rank = reals(1);
  }

  [[nodiscard]] constexpr Index pitch(int rows) const { return rows | padding; }

  int padding;
  R* a;
  R* left;
  R* right;
  R* left_taus;
  R* right_taus;
  /// The diagonal of the reduced matrix, and the entries beside it.
  R* values;
  R* couplings;
  /// The power of two by which each column of a was multiplied.
  R* scales;
  R* left_log;
  R* right_log;
  /// The number of logged sweeps, and where each begins and ends.
  int* spans;
  /// A Status.
  R* status;
  R* b;
  R* coordinates;
  R* x;
  /// Until they are known, the scales of b's columns.
  R* residuals;
  R* rank;
};

}  // namespace shoal::spectral
