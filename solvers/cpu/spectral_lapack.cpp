#include "solvers/cpu/spectral_lapack.hpp"

#include <algorithm>
#include <cmath>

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
  R spoilt = 0;
  for (Index j = 0; j < matrix.cols; ++j) {
    const R* const parts = reinterpret_cast<const R*>(matrix.data + j * matrix.col_stride);
#pragma omp simd reduction(+ : spoilt)
    for (Index i = 0; i < rows * kParts<T>; ++i) spoilt += parts[i] * 0;
  }
  return spoilt == 0;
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
      first_ = take_matrix<T>(arena, task_.rows, std::max(task_.sides, 1));
      second_ = take_matrix<T>(arena, m_, task_.sides);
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

  void take_work(Arena& arena) {
    T size = 1;
    T size_for_q = 1;
    R real_size = 1;
    int integer_size = 1;
    work_ = {&size, &real_size, &integer_size};
    factor();
    work_.elements = &size_for_q;
    if (task_.kind == Kind::qr) form_q();
    // A size that came back in single precision may have been rounded down.
    const auto whole = [](R count) { return static_cast<int>(count * (1 + 2.0 * kEpsilon<R>)); };
    work_.size = whole(std::max(std::real(size), std::real(size_for_q)));
    // heevd asks for too little to apply its reflections in blocks.
    constexpr int kBlock = 64;
    if (task_.kind == Kind::eigh) work_.size += (n_ + kBlock + 1) * kBlock;
    work_.real_size = whole(real_size);
    work_.integer_size = integer_size;
    if (task_.kind == Kind::svd) {
      const int longest = std::max(5 * order_ + 7, 2 * task_.rows + 2 * order_ + 1);
      work_.real_size = kIsComplex<T> ? order_ * (task_.first < 0 ? 7 : longest) : 0;
      work_.integer_size = 8 * order_;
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
      std::fill_n(first_.data, first_.rows * first_.cols, T(0));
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
        return Lapack<T>::gesdd(job, m_, n_, a_.data, lda_, values_.data, first_.data, second_.data,
                                std::max(static_cast<int>(second_.rows), 1), work_);
      default:
        return Lapack<T>::gelsd(m_, n_, static_cast<int>(first_.cols), a_.data, lda_, first_.data,
                                values_.data, static_cast<R>(task_.rcond), rank_, work_);
    }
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
    if (order_ > 0) {
      Blas<T>::gemm(m_, task_.sides, n_, T(-1), a_.data,
                    {.transform = 'N', .leading_dimension = lda_}, first_.data,
                    {.transform = 'N', .leading_dimension = task_.rows}, T(1), second_.data, m_);
    }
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
  int rank_ = 0;
  LapackWork<T> work_ = {};
};

}  // namespace

bool suits_lapack(const spectral::Task& task, int lanes, DType dtype) {
  // Lanes win until a group has outgrown the cache by far, and for longer in the widest registers.
  const Index usual = lanes == 1 ? 16 : is_complex(dtype) ? 64 : spectral::kMaxOwnSize;
  const bool is_widest = lanes * size_of(real_of(dtype)) >= 64;
  const Index largest = !is_widest ? usual : is_complex(dtype) ? 128 : 160;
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
