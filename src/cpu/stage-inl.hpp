// Packed copies of a few matrices at a time, for operands whose strides a kernel cannot use.

#if defined(SHOAL_SRC_CPU_STAGE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SRC_CPU_STAGE_INL
#undef SHOAL_SRC_CPU_STAGE_INL
#else
#define SHOAL_SRC_CPU_STAGE_INL
#endif

#include <algorithm>
#include <cstdlib>
#include <type_traits>

#include "src/arena.hpp"
#include "src/cpu/transpose-inl.hpp"
#include "src/stack.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// Copies a matrix with contiguous rows to one with contiguous columns.
template <class T>
HWY_NOINLINE void copy_transposing(const Stack<const T> from, const Stack<T> to) {
  for (Index row = 0; row < from.rows; row += kLanes<T>) {
    const Index count = std::min<Index>(kLanes<T>, from.rows - row);
    const auto lines = lines_from(&from(row, 0), from.row_stride, count);
    T* const target = &to(row, 0);
    if (count == kLanes<T>) {
      read_across<T>(lines, from.cols, [&](Index col, Vec<T> values) SHOAL_INLINE_LAMBDA {
        hn::StoreU(values, Tag<T>(), target + col * to.col_stride);
      });
    } else {
      read_across<T>(lines, from.cols, [&](Index col, Vec<T> values) SHOAL_INLINE_LAMBDA {
        store_first(values, target + col * to.col_stride, count);
      });
    }
  }
}

/// Copies one matrix between any strides.
template <class T>
void copy_matrix(Stack<const T> from, Stack<T> to) {
  if (!to.is_columnwise()) {
    from = from.transposed();
    to = to.transposed();
  }
  if constexpr (sizeof(T) <= sizeof(double) && kLanes<double> > 1) {
    if (from.col_stride == 1 && to.row_stride == 1) {
      // A complex64 moves as one double.
      using Word = std::conditional_t<sizeof(T) == sizeof(float), float, double>;
      copy_transposing(from.over(reinterpret_cast<const Word*>(from.data)),
                       to.over(reinterpret_cast<Word*>(to.data)));
      return;
    }
  }
  for (Index col = 0; col < from.cols; ++col) {
    for (Index row = 0; row < from.rows; ++row) to(row, col) = from(row, col);
  }
}

template <class T>
bool is_interleaved(const Stack<T>& stack) {
  return stack.batch_stride != 0 && !stack.has_contiguous_lines() &&
         std::abs(stack.batch_stride) < std::abs(stack.col_stride);
}

/// Copies `count` matrices between any strides, one side being row-major.
template <class T>
void copy_stack(const Stack<const T>& from, const Stack<T>& to, Index count) {
  if (!is_interleaved(from) && !is_interleaved(to)) {
    for (Index i = 0; i < count; ++i) copy_matrix<T>(from.from(i), to.from(i));
    return;
  }
  // One row of every matrix at a time, so that each cache line is used whole.
  const auto row_of_each = [&]<class U>(const Stack<U>& stack, Index row) {
    return Stack<U>{&stack(row, 0), count, stack.cols, 0, stack.batch_stride, stack.col_stride};
  };
  for (Index row = 0; row < from.rows; ++row) {
    copy_matrix<T>(row_of_each(from, row), row_of_each(to, row));
  }
}

/// How many matrices to stage at once so that interleaved operands move in whole cache lines.
template <class T>
Index staging_group(Index elements_per_matrix) {
  constexpr Index kPerLine = kCacheLine / sizeof(T);
  constexpr Index kComfortable = Index{256} << 10;
  constexpr Index kLimit = Index{16} << 20;
  const Index bytes = std::max<Index>(elements_per_matrix, 1) * static_cast<Index>(sizeof(T));
  const Index lines = std::clamp<Index>(kComfortable / (bytes * kPerLine), 1, 8);
  return std::clamp<Index>(kLimit / bytes, 1, lines * kPerLine);
}

/// An operand, or a row-major stand-in for `capacity` of its matrices.
template <class T>
class Stage {
  using Value = std::remove_const_t<T>;

 public:
  /// A capacity of 0 passes the operand through.
  Stage(const Stack<T>& operand, Index capacity, Arena& arena)
      : operand_(operand), staged_(capacity > 0) {
    const bool shared = operand.batch_stride == 0;
    const Index held = shared ? std::min<Index>(capacity, 1) : capacity;
    copy_ = Stack<Value>::row_major(arena.take<Value>(held * operand.rows * operand.cols),
                                    operand.rows, operand.cols);
    if (shared) copy_.batch_stride = 0;
  }

  [[nodiscard]] const Stack<T>& operand() const { return operand_; }

  /// Where matrices from `first` on are for the kernel.
  [[nodiscard]] Stack<T> place(Index first) const {
    return staged_ ? Stack<T>(copy_) : operand_.from(first);
  }

  /// The same, holding the operand's values. Only a stand-in can hold their conjugates.
  Stack<T> read(Index first, Index count, bool conjugate = false) {
    const bool shared = operand_.batch_stride == 0;
    if (staged_ && !(shared && filled_)) {
      if (shared) count = 1;
      copy_stack<Value>(operand_.from(first), copy_, count);
      for (Index i = 0; conjugate && i < count * copy_.rows * copy_.cols; ++i) {
        reals(copy_.data)[2 * i + 1] *= -1;
      }
    }
    filled_ = true;
    return place(first);
  }

  /// Passes what the kernel wrote at place(first) on to the operand.
  void write(Index first, Index count) const {
    if (staged_) copy_stack<Value>(copy_, operand_.from(first), count);
  }

 private:
  Stack<T> operand_;
  Stack<Value> copy_;
  bool staged_;
  bool filled_ = false;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
