// Copies between an operand and its packed stand-in.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/cpu/stage.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <cstdint>

#include "src/cpu/prefetch.hpp"
#include "src/cpu/stage-inl.hpp"
#include "src/cpu/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

namespace {

/// Copies a matrix with contiguous rows to one with contiguous columns.
template <class T>
HWY_INLINE void copy_transposing(const Stack<const T> from, const Stack<T> to) {
  for (Index row = 0; row < from.rows; row += kLanes<T>) {
    const Index count = std::min<Index>(kLanes<T>, from.rows - row);
    const auto lines = lines_from(&from(row, 0), from.row_stride, count);
    T* const target = &to(row, 0);
    read_across<T>(lines, from.cols, [&](Index col, Vec<T> values) SHOAL_INLINE_LAMBDA {
      if (count == kLanes<T>) {
        hn::StoreU(values, Tag<T>(), target + col * to.col_stride);
      } else {
        Partial<T>::first(count).store(values, target + col * to.col_stride);
      }
    });
  }
}

template <class T>
HWY_INLINE void copy_one(Stack<const T> from, Stack<T> to) {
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

/// Asks for one row of `count` interleaved matrices.
template <class T>
HWY_INLINE void prefetch_row(const Stack<T>& stack, Index row, Index count) {
  if (stack.batch_stride != 1 || row >= stack.rows) return;
  for (Index col = 0; col < stack.cols; ++col) {
    const auto start = reinterpret_cast<std::uintptr_t>(&stack(row, col)) + kToNewLines;
    for (Index offset = 0; offset < count * static_cast<Index>(sizeof(T)); offset += kCacheLine) {
      prefetch_line(start + offset);
    }
  }
}

}  // namespace

template <class T>
void copy_stack(const Stack<const T>& from, const Stack<T>& to, Index count) {
  // Interleaved matrices go one row of each at a time, so that every cache line is used whole.
  const bool by_rows = count > 1 && (is_interleaved(from) || is_interleaved(to));
  const auto part = [&]<class U>(const Stack<U>& stack, Index i) SHOAL_INLINE_LAMBDA {
    if (!by_rows) return stack.from(i);
    prefetch_row(stack, i + 1, count);
    return Stack<U>{&stack(i, 0), count, stack.cols, 0, stack.batch_stride, stack.col_stride};
  };
  for (Index i = 0; i < (by_rows ? from.rows : count); ++i) copy_one<T>(part(from, i), part(to, i));
}

#define SHOAL_INSTANTIATE(T) \
  template void copy_stack(const Stack<const T>&, const Stack<T>&, Index);
SHOAL_FOR_EACH_FLOATING_TYPE(SHOAL_INSTANTIATE)
#undef SHOAL_INSTANTIATE

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
