// Chooses how to multiply: in lanes, a matrix at a time, or with BLAS.

#include <algorithm>
#include <array>

#include "solvers/cpu/kernels.hpp"
#include "solvers/product.hpp"
#include "src/cpu/batch.hpp"
#include "src/cpu/blas.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solvers/cpu/matmul.cpp"
#include <hwy/foreach_target.h>

#include "solvers/cpu/matmul_lanes-inl.hpp"
#include "solvers/cpu/matmul_rows-inl.hpp"
#include "solvers/cpu/matmul_shuffles-inl.hpp"
#include "solvers/cpu/matvec_dots-inl.hpp"
#include "solvers/cpu/matvec_runs-inl.hpp"
#include "src/cpu/stage-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {
namespace {

/// The largest extent for shoal's own kernels.
constexpr Index kMaxNativeSize = 256;

/// Turned so that c's rows are its densest lines, or its only one.
template <class T>
Product<T> product_of(const Piece& piece) {
  const Product<T> p(piece.operand<const T>(0), piece.operand<const T>(1), piece.operand<T>(2),
                     matmul_options(piece.call().options));
  return p.c.cols == 1 || (p.c.rows > 1 && p.c.is_columnwise()) ? p.transposed() : p;
}

template <class T>
Index elements(const Stack<T>& stack) {
  return stack.rows * stack.cols;
}

/// Of one product's operands.
template <class T>
Index elements(const Product<T>& p) {
  return elements(p.a) + elements(p.b) + elements(p.c);
}

/// How many of `count` products to stage at once, where `least` would do for any other layout.
template <class T>
Index group_for(const Product<T>& p, Index least, Index count) {
  if (!is_interleaved(p.a) && !is_interleaved(p.b) && !is_interleaved(p.c)) return least;
  return std::clamp(staging_group<T>(elements(p)), least, count);
}

/// c = beta c, for an empty sum or alpha = 0.
template <class T>
void scale_output(Piece& piece, Arena /*arena*/) {
  const Product<T> p = product_of<T>(piece);
  for (Index matrix = 0; matrix < piece.count(); ++matrix) {
    for (Index i = 0; i < p.c.rows; ++i) {
      for (Index j = 0; j < p.c.cols; ++j) {
        T& value = p.c.from(matrix)(i, j);
        value = p.beta == T{0} ? T{0} : p.beta * value;
      }
    }
  }
}

template <class T>
class LaneMatmul {
 public:
  LaneMatmul(Piece& piece, Arena& arena)
      : count_(piece.count()),
        p_(product_of<T>(piece)),
        groups_(groups_per_block<T>(packs(), count_, p_.c)),
        block_{arena.take<Real<T>>(groups_ * packs() * Pack<T>::kSize), packs() * Pack<T>::kSize},
        a_(p_.a, arena),
        b_(p_.b, arena),
        c_(p_.c, arena) {}

  void run() {
    a_.bind(p_.a, p_.a.cols, true);
    b_.bind(p_.b, p_.b.cols, true);
    c_.bind(p_.c, p_.c.cols, true);
    const LaneBlock<T> b_block = block_.shifted(elements(p_.a));
    const LaneBlock<T> c_block = b_block.shifted(elements(p_.b));
    const Index capacity = groups_ * kLanes<T>;
    for (Index first = 0; first < count_; first += capacity) {
      const Index count = std::min(capacity, count_ - first);
      a_.load(p_.a.from(first), count, block_);
      b_.load(p_.b.from(first), count, b_block);
      if (p_.beta != T{0}) c_.load(p_.c.from(first), count, c_block);
      multiply_lanes(p_, block_, ceil_div<Index>(count, kLanes<T>));
      c_.store(p_.c.from(first), count, c_block);
    }
  }

 private:
  [[nodiscard]] Index packs() const { return elements(p_); }

  Index count_;
  Product<T> p_;
  Index groups_;
  LaneBlock<T> block_;
  LaneOperand<T> a_;
  LaneOperand<T> b_;
  LaneOperand<T> c_;
};

template <class T>
struct RunMatvec : RunProducts<T> {
  RunMatvec(Piece& piece, Arena& arena)
      : RunProducts<T>(product_of<T>(piece), piece.count(), arena) {}
};

template <class T>
class RowMatmul {
 public:
  RowMatmul(Piece& piece, Arena& arena)
      : count_(piece.count()),
        p_(product_of<T>(piece)),
        block_(std::clamp<Index>(kBlockBytes / (elements(p_) * static_cast<Index>(sizeof(T))), 1,
                                 count_)),
        group_(group_for(p_, block_, count_)),
        a_(p_.a, is_interleaved(p_.a) ? group_ : 0, arena),
        b_(p_.b, p_.b.col_stride == 1 ? 0 : group_, arena),
        c_(p_.c, p_.c.col_stride == 1 ? 0 : group_, arena) {}

  void run() {
    const Index ticks = block_ * RowProduct<T>::ticks(p_);
    Prefetch prefetch;
    prefetch.add(a_.to_prefetch(), block_, ticks);
    prefetch.add(b_.to_prefetch(), block_, ticks);
    prefetch.add(c_.to_prefetch(), block_, ticks);
    for (Index first = 0; first < count_; first += group_) {
      const Index count = std::min(group_, count_ - first);
      Product<T> staged = p_;
      staged.a = a_.read(first, count);
      staged.b = b_.read(first, count);
      staged.c = p_.beta == T{0} ? c_.place(first) : c_.read(first, count);
      for (Index done = 0; done < count; done += block_) {
        prefetch.start_at(first + done + block_);
        RowProduct<T>::multiply(staged.from(done), std::min(block_, count - done), prefetch);
      }
      c_.write(first, count);
    }
  }

 private:
  /// Small matrices take each tile together, which spreads the cost of setting it up.
  static constexpr Index kBlockBytes = Index{8} << 10;

  Index count_;
  Product<T> p_;
  Index block_;
  Index group_;
  Stage<const T> a_;
  Stage<const T> b_;
  Stage<T> c_;
};

template <class T>
class BlasMatmul {
 public:
  // BLAS is column-major, so it computes c^T = b^T a^T.
  BlasMatmul(Piece& piece, Arena& arena)
      : count_(piece.count()),
        p_(product_of<T>(piece)),
        group_(group_for(p_, 1, count_)),
        a_(p_.a, as_blas_operand(p_.a.transposed(), p_.conjugate_a) ? 0 : group_, arena),
        b_(p_.b, as_blas_operand(p_.b.transposed(), p_.conjugate_b) ? 0 : group_, arena),
        c_(p_.c, is_column_major(p_.c.transposed()) ? 0 : group_, arena) {}

  void run() {
    for (Index first = 0; first < count_; first += group_) {
      const Index count = std::min(group_, count_ - first);
      const auto [left, left_form] = factors(b_, first, count, p_.conjugate_b);
      const auto [right, right_form] = factors(a_, first, count, p_.conjugate_a);
      const Stack<T> c = p_.beta == T{0} ? c_.place(first) : c_.read(first, count);
      for (Index i = 0; i < count; ++i) {
        Blas<T>::gemm(static_cast<int>(c.cols), static_cast<int>(c.rows),
                      static_cast<int>(p_.a.cols), p_.alpha, left.from(i).data, left_form,
                      right.from(i).data, right_form, p_.beta, c.from(i).data,
                      static_cast<int>(c.row_stride));
      }
      c_.write(first, count);
    }
  }

 private:
  static bool is_column_major(const Stack<T>& matrix) {
    const auto form = as_blas_operand(matrix, false);
    return form && form->transform == 'N';
  }

  static std::pair<Stack<const T>, BlasOperand> factors(Stage<const T>& stage, Index first,
                                                        Index count, bool conjugate) {
    if (const auto form = as_blas_operand(stage.operand().transposed(), conjugate)) {
      return {stage.place(first), *form};
    }
    const Stack<const T> copy = stage.read(first, count, conjugate);
    return {copy, {'N', static_cast<int>(copy.row_stride)}};
  }

  Index count_;
  Product<T> p_;
  Index group_;
  Stage<const T> a_;
  Stage<const T> b_;
  Stage<T> c_;
};

template <class T>
bool suits_dots(const Product<T>& p) {
  return p.c.rows == 1 && p.c.col_stride == 1 && p.b.row_stride == 1;
}

template <class T>
bool has_rows_end_to_end(const Stack<T>& m) {
  return m.col_stride == 1 && (m.rows == 1 || m.row_stride == m.cols);
}

/// Shorter rows do better in lanes.
template <class T>
bool suits_shuffles(const Product<T>& p) {
  const Index longest = std::max(p.a.cols, p.c.cols);
  if (longest > kMaxShuffleDepth<T> || p.a.cols < 2) return false;
  if (suits_dots(p)) return p.a.is_packed() && p.b.is_packed() && p.c.is_packed();
  return longest * longest * sizeof(T) > 36 && has_rows_end_to_end(p.a) && p.b.col_stride == 1 &&
         has_rows_end_to_end(p.c);
}

template <class T>
void run_shuffles(Piece& piece, Arena /*arena*/) {
  const Product<T> p = product_of<T>(piece);
  with_fixed<kMaxShuffleDepth<T> - 1>(p.a.cols - 1, [&]<int M>(Fixed<M>) SHOAL_INLINE_LAMBDA {
    (suits_dots(p) ? DotProducts<T>::template multiply_short<M + 1>
                   : multiply_shuffling<T, M + 1>)(p, piece.count());
  });
}

template <class T>
bool is_2_by_2(const Stack<T>& m) {
  return m.rows == 2 && m.cols == 2 && m.is_packed() && m.col_stride == 1;
}

/// The limits are measured.
template <class T>
bool suits_lanes(const Product<T>& p) {
  const Index largest = std::max({p.c.rows, p.c.cols, p.a.cols});

  const bool is_vector = p.c.rows == 1;
  if (p.c.batch_stride == 1 && elements(p.c) > 1) return largest <= (is_vector ? 64 : 12);
  if (suits_dots(p)) return largest <= 3;
  return largest * sizeof(T) <= 16 && largest <= 3;
}

/// Tiny matrices do better in plain lanes, and a few as copies. The vectors must fit the cache.
template <class T>
bool suits_runs(const Product<T>& p, Index count) {
  return p.c.rows == 1 && p.b.batch_stride == 1 && count > std::max(kLanes<T> / 2, 1) &&
         elements(p.b) > 16 && p.b.rows + p.b.cols <= 8192;
}

template <class T>
Plan plan_for(Piece& piece) {
  const Product<T> p = product_of<T>(piece);
  if (elements(p.c) == 0 || p.a.cols == 0 || p.alpha == T{0}) return {scale_output<T>};
  if (suits_runs(p, piece.count())) return plan_worker<RunMatvec<T>>(piece, kLanes<T>);
  if (const Index largest = std::max({p.c.rows, p.c.cols, p.a.cols}); largest > kMaxNativeSize) {
    check_blas_size(piece.call().op.name, largest);
    return plan_worker<BlasMatmul<T>>(piece, 1, true);
  }
  if constexpr (kMaxShuffleDepth<T> >= 8) {  // At least two products fill a vector.
    if (is_2_by_2(p.a) && is_2_by_2(p.b) && is_2_by_2(p.c))
      return {[](Piece& part, Arena) { multiply_2_by_2(product_of<T>(part), part.count()); }};
  }
  if constexpr (kMaxShuffleDepth<T> > 1) {
    if (suits_shuffles(p)) return {run_shuffles<T>};
  }
  if constexpr (kLanes<T> > 1) {
    if (!suits_lanes(p)) {
      if (!suits_dots(p)) return plan_worker<RowMatmul<T>>(piece, 1);
      return {
          [](Piece& part, Arena) { DotProducts<T>::multiply(product_of<T>(part), part.count()); }};
    }
  }
  return plan_worker<LaneMatmul<T>>(piece, kLanes<T>);
}

Plan plan_matmul(Piece& piece) {
  return with_floating_type(piece.call().geometry.dtype,
                            [&]<class T>(T) HWY_ATTR { return plan_for<T>(piece); });
}

}  // namespace
}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shoal::cpu {

HWY_EXPORT(plan_matmul);

Kernel matmul_kernel() { return batch_kernel<HWY_DISPATCH_TABLE(plan_matmul)>(); }

}  // namespace shoal::cpu
#endif
