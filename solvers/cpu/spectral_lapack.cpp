#include "solvers/cpu/spectral_lapack.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "solvers/spectral/task.hpp"
#include "src/cpu/blas.hpp"
#include "src/cpu/copy.hpp"
#include "src/cpu/lapack.hpp"

namespace shoal::cpu {
namespace {

using spectral::Kind;

template <class T, class Entry>
void fill(const Stack<T>& to, const Entry& entry) {
  for (Index j = 0; j < to.cols; ++j) {
    for (Index i = 0; i < to.rows; ++i) to(i, j) = entry(i, j);
  }
}

/// Of the first `rows` rows of a column-major matrix.
template <class T>
bool is_finite(const Stack<T>& matrix, Index rows) {
  using R = Real<T>;
  // The products are zeros or NaN. Their bits are gathered, since a sum would wait at each term.
  using Bits = std::conditional_t<sizeof(R) == sizeof(float), std::uint32_t, std::uint64_t>;
  Bits spoilt = 0;
  for (Index j = 0; j < matrix.cols; ++j) {
    const R* const parts = reinterpret_cast<const R*>(matrix.data + j * matrix.col_stride);
#pragma GCC unroll 4
    for (Index i = 0; i < rows * kParts<T>; ++i) spoilt |= std::bit_cast<Bits>(parts[i] * 0);
  }
  return std::bit_cast<R>(spoilt) == 0;
}

/// Whether a finite column-major matrix is so far from overflow and underflow as to need no
/// scaling.
template <class T>
bool is_moderate(const Stack<T>& matrix) {
  using R = Real<T>;
  R largest = 0;
  for (Index j = 0; j < matrix.cols; ++j) {
    const R* const parts = reinterpret_cast<const R*>(matrix.data + j * matrix.col_stride);
#pragma omp simd reduction(max : largest)
    for (Index i = 0; i < matrix.rows * kParts<T>; ++i)
      largest = std::max(largest, std::abs(parts[i]));
  }
  return std::isnormal(largest * largest);
}

/// Of a column-major matrix, without the diagonal.
template <class T>
void clear_triangle(const Stack<T>& matrix, bool upper) {
  for (Index j = 0; j < matrix.cols; ++j) {
    T* const column = matrix.data + j * matrix.col_stride;
    std::fill(upper ? column : column + std::min(j + 1, matrix.rows),
              column + (upper ? j : matrix.rows), T(0));
  }
}

template <class T>
Stack<T> take_matrix(Arena& arena, Index rows, Index cols) {
  return Stack<T>::row_major(arena.take<T>(rows * cols), cols, rows).transposed();
}

/// Columns that are a multiple of 1 KiB apart would put a row in very few cache sets.
template <class T>
Stack<T> take_padded_matrix(Arena& arena, Index rows, Index cols) {
  const bool aliases = rows > 0 && rows * sizeof(T) % 1024 == 0;
  Stack<T> matrix = take_matrix<T>(arena, aliases ? rows + kCacheLine / sizeof(T) : rows, cols);
  matrix.rows = rows;
  return matrix;
}

template <class T>
class LapackDecomposition {
  using R = Real<T>;

 public:
  LapackDecomposition(Piece& piece, Arena& arena)
      : piece_(piece),
        task_(spectral::task_of(piece.call())),
        m_(task_.m()),
        n_(task_.n()),
        order_(task_.order()),
        a_(take_padded_matrix<T>(arena, m_, n_)),
        lda_(static_cast<int>(a_.col_stride)),
        values_(take_matrix<R>(arena, order_, 1)),
        taus_(arena.take<T>(order_)) {
    if (task_.kind == Kind::lstsq) {
      // LAPACK needs at least one right-hand side.
      first_ = take_padded_matrix<T>(arena, task_.rows, std::max(task_.sides, 1));
      second_ = take_matrix<T>(arena, m_, task_.sides);
      if (has_many_sides()) {
        u_ = take_matrix<T>(arena, m_, order_);
        vh_ = take_matrix<T>(arena, order_, n_);
      }
    } else if (task_.second >= 0) {
      first_ = take_matrix<T>(arena, m_, output<T>(task_.first, 0).cols);
      if (task_.kind == Kind::svd) {
        second_ = take_matrix<T>(arena, output<T>(task_.second, 0).rows, n_);
      }
    }
    if (order_ > 0) take_work(arena);
  }

  void run() {
    for (Index i = 0; i < piece_.count(); ++i) {
      rank_ = 0;
      const Status::Code status = !load(i)       ? Status::non_finite
                                  : !decompose() ? Status::not_converged
                                  : !store(i)    ? Status::non_finite
                                                 : Status::ok;
      piece_.report(i, status);
      if (task_.kind != Kind::lstsq) continue;
      *output<std::int32_t>(spectral::kRankOutput, i).data = status == Status::ok ? rank_ : 0;
    }
  }

 private:
  [[nodiscard]] Stack<const T> input(int number, Index matrix) const {
    return piece_.operand<const T>(number).from(matrix);
  }

  template <class U>
  [[nodiscard]] Stack<U> output(int number, Index matrix) const {
    return piece_.operand<U>(static_cast<int>(piece_.call().inputs.size()) + number).from(matrix);
  }

  /// gelsd takes right-hand sides through its tree of rotations a row at a time. With this many, as
  /// measured, it is faster to form the singular vectors and multiply by them.
  [[nodiscard]] bool has_many_sides() const {
    return task_.sides > 0 && (kIsComplex<T> ? 6 : 2) * task_.sides >= std::sqrt(m_ * n_);
  }

  void take_work(Arena& arena) {
    T size = 1;
    T second_size = 1;
    R real_size = 1;
    int integer_size = 1;
    work_ = {&size, &real_size, &integer_size};
    factor();
    work_.elements = &second_size;
    if (task_.kind == Kind::qr) form_q();
    if (has_many_sides()) svd('S', u_, vh_);
    // A size that came back in single precision may have been rounded down.
    const auto whole = [](R count) { return static_cast<int>(count * (1 + 2.0 * kEpsilon<R>)); };
    work_.size = whole(std::max(std::real(size), std::real(second_size)));
    // heevd asks for too little to apply its reflections in blocks.
    constexpr int kBlock = 64;
    if (task_.kind == Kind::eigh) work_.size += (n_ + kBlock + 1) * kBlock;
    work_.real_size = whole(real_size);
    work_.integer_size = integer_size;
    if (task_.kind == Kind::svd || has_many_sides()) {
      const int longest = std::max(5 * order_ + 7, 2 * task_.rows + 2 * order_ + 1);
      if (kIsComplex<T>)
        work_.real_size = std::max(work_.real_size, order_ * (task_.first < 0 ? 7 : longest));
      work_.integer_size = std::max(work_.integer_size, 8 * order_);
    }
    work_.elements = arena.take<T>(work_.size);
    work_.reals = arena.take<R>(work_.real_size);
    work_.integers = arena.take<int>(work_.integer_size);
  }

  /// Copies the entries that both matrices have.
  template <class From, class U>
  void move(const Stack<From>& from, const Stack<U>& to) const {
    Nest nest;
    nest.add({std::min(from.rows, to.rows), {to.row_stride, from.row_stride}});
    nest.add({std::min(from.cols, to.cols), {to.col_stride, from.col_stride}});
    if (nest.count() == 0) return;
    copy_nest(piece_.call().ctx.instruction_set(), 1, sizeof(U), nest, from.data, to.data);
  }

  /// Returns whether the inputs are finite, since LAPACK may never return if they are not.
  bool load(Index matrix) {
    move(input(0, matrix), a_);
    if (task_.kind == Kind::eigh) {
      clear_triangle(a_, !task_.upper);
      for (int i = 0; i < n_; ++i) a_(i, i) = std::real(a_(i, i));
    } else if (task_.kind == Kind::lstsq) {
      std::fill_n(first_.data, first_.col_stride * first_.cols, T(0));
      move(input(1, matrix), first_);
      if (!is_finite(first_, m_)) return false;
    }
    return is_finite(a_, m_);
  }

  bool factor() {
    const char job = task_.first < 0 ? 'N' : task_.left_cols == task_.rows ? 'A' : 'S';
    switch (task_.kind) {
      case Kind::eigh:
        return Lapack<T>::heevd(job == 'N' ? 'N' : 'V', task_.upper ? 'U' : 'L', n_, a_.data, lda_,
                                values_.data, work_);
      case Kind::qr:
        Lapack<T>::geqrf(m_, n_, a_.data, lda_, taus_, work_);
        return true;
      case Kind::svd:
        return svd(job, first_, second_);
      default:
        return Lapack<T>::gelsd(m_, n_, static_cast<int>(first_.cols), a_.data, lda_, first_.data,
                                static_cast<int>(first_.col_stride), values_.data,
                                static_cast<R>(task_.rcond), rank_, work_);
    }
  }

  bool svd(char job, const Stack<T>& u, const Stack<T>& vh) {
    return Lapack<T>::gesdd(job, m_, n_, a_.data, lda_, values_.data, u.data, vh.data,
                            std::max(static_cast<int>(vh.rows), 1), work_);
  }

  /// c = alpha op(a) b + beta c, in the first `rows` rows, with `terms` in each sum.
  void multiply(int rows, int terms, T alpha, const Stack<T>& a, char op, const Stack<T>& b, T beta,
                const Stack<T>& c) const {
    Blas<T>::gemm(rows, task_.sides, terms, alpha, a.data, {op, static_cast<int>(a.col_stride)},
                  b.data, {'N', static_cast<int>(b.col_stride)}, beta, c.data,
                  static_cast<int>(c.col_stride));
  }

  /// x = v (u^H b / s), over the singular values that count.
  bool solve_by_svd() {
    if (!svd('S', u_, vh_)) return false;
    const R* const s = values_.data;
    while (rank_ < order_ && s[rank_] > static_cast<R>(task_.rcond) * s[0]) ++rank_;
    multiply(rank_, m_, 1, u_, 'C', first_, 0, second_);
    for (Index side = 0; side < task_.sides; ++side) {
      for (Index i = 0; i < rank_; ++i) second_(i, side) /= s[i];
    }
    multiply(n_, rank_, 1, vh_, 'C', second_, 0, first_);
    return true;
  }

  void form_q() {
    if (first_.cols > 0) Lapack<T>::ungqr(m_, task_.left_cols, order_, first_.data, taus_, work_);
  }

  bool decompose() {
    if (order_ == 0) {
      const auto identity = [&](Index i, Index j) {
        return T(i == j && task_.kind != Kind::lstsq);
      };
      fill(first_, identity);
      fill(second_, identity);
      return true;
    }
    if (has_many_sides() && is_moderate(a_) && is_moderate(first_)) return solve_by_svd();
    if (!factor()) return false;
    if (task_.kind == Kind::qr && first_.cols > 0) {
      move(a_, first_);
      form_q();
    }
    return true;
  }

  /// Returns whether the results are finite.
  bool store(Index matrix) {
    bool finite = true;
    const auto deliver = [&]<class U>(const Stack<U>& from, int number) {
      if (number < 0) return;
      const Stack<U> to = output<U>(number, matrix);
      finite = finite && is_finite(from, to.rows);
      move(from, to);
    };
    if (task_.kind == Kind::qr) clear_triangle(a_, false);
    deliver(values_, task_.values);
    deliver(task_.kind == Kind::eigh ? a_ : first_, task_.first);
    deliver(task_.kind == Kind::qr ? a_ : second_, task_.second);
    if (task_.kind == Kind::lstsq && task_.sides > 0) store_residuals(matrix);
    return finite;
  }

  /// gelsd has them only where the rank is full.
  void store_residuals(Index matrix) {
    move(input(0, matrix), a_);
    move(input(1, matrix), second_);
    if (order_ > 0) multiply(m_, n_, -1, a_, 'N', first_, 1, second_);
    fill(output<R>(spectral::kResidualsOutput, matrix), [&](Index side, Index) {
      double squares = 0;
      for (Index i = 0; i < m_; ++i) squares += std::norm(second_(i, side));
      return static_cast<R>(squares);
    });
  }

  Piece& piece_;
  spectral::Task task_;
  int m_;
  int n_;
  int order_;
  Stack<T> a_;
  int lda_;
  Stack<R> values_;
  T* taus_;
  /// q, u, or b and then x.
  Stack<T> first_;
  /// vh, or b - a x.
  Stack<T> second_;
  /// Of lstsq with many right-hand sides.
  Stack<T> u_;
  Stack<T> vh_;
  int rank_ = 0;
  LapackWork<T> work_ = {};
};

}  // namespace

bool suits_lapack(const spectral::Task& task, int lanes, DType dtype) {
  // Lanes win until a group has outgrown the cache by far, which is measured from 256 bits on.
  const Index usual = lanes == 1 ? 16 : is_complex(dtype) ? 64 : spectral::kMaxOwnSize;
  const bool is_wide = lanes * size_of(real_of(dtype)) >= 32;
  const Index largest = !is_wide ? usual : is_complex(dtype) ? 128 : 160;
  const Index side = std::max<Index>(usual, task.order());
  const Index elements =
      Index{std::max(task.rows, 1)} * (Index{task.cols} + task.left_cols + task.sides);
  return task.order() > largest || elements > 4 * side * side;
}

Plan plan_spectral_lapack(Piece& piece) {
  return with_floating_type(piece.call().geometry.dtype, [&]<class T>(T) {
    return plan_worker<LapackDecomposition<T>>(piece, 1, true);
  });
}

}  // namespace shoal::cpu
