// Copies between an operand and its packed stand-in.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/cpu/stage.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "src/cpu/stage-inl.hpp"
#include "src/cpu/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

namespace {

/// What an element is transposed as. A complex64 moves as one double, and a complex128 by itself.
template <class T>
using Word = std::conditional_t<sizeof(T) == sizeof(float), float, double>;
template <class T>
constexpr bool kTransposes = sizeof(T) <= sizeof(double) && kLanes<double> > 1;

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
  if constexpr (kTransposes<T>) {
    if (from.col_stride == 1 && to.row_stride == 1) {
      copy_transposing(from.over(reinterpret_cast<const Word<T>*>(from.data)),
                       to.over(reinterpret_cast<Word<T>*>(to.data)));
      return;
    }
  }
  for (Index col = 0; col < from.cols; ++col) {
    for (Index row = 0; row < from.rows; ++row) to(row, col) = from(row, col);
  }
}

/// The matrices that move between two prefetches of a run.
constexpr int kSlice = 8;

/// Moves `width` elements of each of a slice's packed matrices, from their runs if those are const.
template <class U, class V, std::size_t Most>
HWY_INLINE void move_slice(const std::array<U*, Most>& runs, Index first, V* packed, Index stride,
                           Index width) {
  using T = std::remove_const_t<U>;
  constexpr bool kLoads = std::is_const_v<U>;
  if constexpr (kTransposes<T>) {
    using W = Word<T>;
    Lines<std::conditional_t<kLoads, const W, W>> lines;
    repeat(0, Fixed<Most>(), [&](int i) SHOAL_INLINE_LAMBDA {
      lines[i] = reinterpret_cast<decltype(lines)::value_type>(runs[i] + first);
    });
    const auto part = Partial<W>::first(width);
    if constexpr (kLoads) {
      read_across<W>(lines, Fixed<kSlice>(), [&](Index i, Vec<W> values) SHOAL_INLINE_LAMBDA {
        W* const target = reinterpret_cast<W*>(packed + i * stride);
        width == Most ? hn::StoreU(values, Tag<W>(), target) : part.store(values, target);
      });
    } else {
      write_across<W>(lines, Fixed<kSlice>(), [&](Index i) SHOAL_INLINE_LAMBDA {
        const W* const source = reinterpret_cast<const W*>(packed + i * stride);
        return width == Most ? hn::LoadU(Tag<W>(), source) : part.load(source);
      });
    }
  } else {
    for (Index i = 0; i < kSlice; ++i, packed += stride) {
      repeat(0, Fixed<Most>(), [&](int j) SHOAL_INLINE_LAMBDA {
        if (j >= width) return;
        if constexpr (kLoads) {
          std::memcpy(packed + j, runs[j] + first + i, sizeof(T));
        } else {
          std::memcpy(runs[j] + first + i, packed + j, sizeof(T));
        }
      });
    }
  }
}

/// Moves at least a slice of matrices between a batch of stride 1 and a stand-in.
template <class U, class V>
HWY_NOINLINE void move_runs(const Stack<U> operand, const Stack<V> packed, Index count,
                            Elements wanted) {
  using T = std::remove_const_t<U>;
  constexpr Index kMost = kTransposes<T> ? kLanes<Word<T>> : kCacheLine / sizeof(T);
  Runs runs(operand, count, wanted);
  RunPrefetch ahead(operand, count, wanted);
  // Whole rows lie end to end, and so count as one.
  const Index rows = wanted == Elements::all ? 1 : packed.rows;
  for (Index row = 0; row < rows; ++row) {
    const RowSpan span(wanted, row, packed.rows / rows * packed.cols);
    for (Index col = span.first; col < span.last; col += kMost) {
      const Index width = std::min(kMost, span.last - col);
      std::array<U*, kMost> starts;
      for (Index i = 0; i < width; ++i) starts[i] = operand.data + runs.next();
      for (Index i = width; i < kMost; ++i) starts[i] = starts[width - 1];
      Index owed = 0;
      for (Index done = 0; done < count; done += kSlice) {
        for (owed += width * std::min<Index>(kSlice, count - done); owed > 0; owed -= count)
          ahead.tick();
        const Index first = std::min(done, count - kSlice);
        move_slice(starts, first, &packed.from(first)(row, col), packed.batch_stride, width);
      }
    }
  }
}

}  // namespace

template <class T>
Index staging_group(Index elements) {
  // A thread's likely share of the L3 cache. Runs under half their length cost more than to exceed
  // it.
  constexpr Index kComfortable = Index{4} << 20;
  constexpr Index kLimit = Index{16} << 20;
  constexpr Index kRun = kRunBytes / sizeof(T);
  const Index bytes = std::max<Index>(elements, 1) * static_cast<Index>(sizeof(T));
  return std::clamp<Index>(kLimit / bytes, 1, kRun * bytes <= kComfortable ? kRun : kRun / 2);
}

template <class T>
void copy_stack(const Stack<const T>& from, const Stack<T>& to, Index count, Elements wanted) {
  const auto has_runs = [&](const auto& stack, const auto& other) {
    return count >= kSlice && stack.batch_stride == 1 && other.col_stride == 1 &&
           other.row_stride == other.cols;
  };
  if (from.rows * from.cols == 0) return;
  if (has_runs(from, to)) return move_runs(from, to, count, wanted);
  if (has_runs(to, from)) return move_runs(to, from, count, wanted);
  // Interleaved matrices go one row of each at a time, so that every cache line is used whole.
  const bool by_rows = count > 1 && (is_interleaved(from) || is_interleaved(to));
  const auto part = [&]<class U>(const Stack<U>& stack, Index i) SHOAL_INLINE_LAMBDA {
    if (!by_rows) return stack.from(i);
    return Stack<U>{&stack(i, 0), count, stack.cols, 0, stack.batch_stride, stack.col_stride};
  };
  for (Index i = 0; i < (by_rows ? from.rows : count); ++i) copy_one<T>(part(from, i), part(to, i));
}

#define SHOAL_INSTANTIATE(T)              \
  template Index staging_group<T>(Index); \
  template void copy_stack(const Stack<const T>&, const Stack<T>&, Index, Elements);
SHOAL_FOR_EACH_FLOATING_TYPE(SHOAL_INSTANTIATE)
#undef SHOAL_INSTANTIATE

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
