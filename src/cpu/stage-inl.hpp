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
#include "src/cpu/listed.hpp"
#include "src/cpu/pack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

template <class T>
bool is_interleaved(const Stack<T>& stack) {
  return stack.batch_stride != 0 && !stack.has_contiguous_lines() &&
         std::abs(stack.batch_stride) < std::abs(stack.col_stride);
}

/// Copies `count` matrices between any strides.
template <class T>
void copy_stack(const Stack<const T>& from, const Stack<T>& to, Index count);

/// How many matrices to stage at once so that interleaved operands move in whole cache lines.
template <class T>
Index staging_group(Index elements_per_matrix) {
  constexpr Index kPerLine = kCacheLine / sizeof(T);
  constexpr Index kComfortable = Index{256} << 10;
  constexpr Index kLimit = Index{8} << 20;
  const Index bytes = std::max<Index>(elements_per_matrix, 1) * static_cast<Index>(sizeof(T));
  const Index lines = std::clamp<Index>(kComfortable / (bytes * kPerLine), 1, 8);
  return std::clamp<Index>(kLimit / bytes, 1, lines * kPerLine);
}

/// An operand, or a row-major stand-in for `capacity` of its matrices.
template <class T>
class Stage {
  using Value = std::remove_const_t<T>;

 public:
  /// A capacity of 0 passes the operand through. Matrices in a table go one at a time.
  Stage(const Listed<T>& operand, Index capacity, Arena& arena)
      : operand_(operand), staged_(capacity > 0) {
    const bool shared = operand.batch_stride == 0;
    const Index held = shared ? std::min<Index>(capacity, 1) : capacity;
    // An odd number of cache lines apart, so that the same element of each falls in its own set.
    constexpr Index kPerLine = kCacheLine / sizeof(T);
    const Index stride = (ceil_div(operand.rows * operand.cols, kPerLine) | 1) * kPerLine;
    copy_ = Stack<Value>::row_major(arena.take<Value>(held * stride), operand.rows, operand.cols);
    copy_.batch_stride = shared ? 0 : stride;
  }

  [[nodiscard]] const Stack<T>& operand() const { return operand_; }

  /// Where matrices from `first` on are for the kernel.
  [[nodiscard]] Stack<T> place(Index first) const {
    return staged_ ? Stack<T>(copy_) : Stack<T>(operand_.from(first));
  }

  /// The same, holding the operand's values. A stand-in for one matrix can hold its conjugate.
  Stack<T> read(Index first, Index count, bool conjugate = false) {
    const bool shared = operand_.batch_stride == 0;
    if (staged_ && !(shared && filled_)) {
      if (shared) count = 1;
      copy_stack<Value>(operand_.from(first), copy_, count);
      for (Index i = 0; conjugate && i < copy_.rows * copy_.cols; ++i) {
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
  Listed<T> operand_;
  Stack<Value> copy_;
  bool staged_;
  bool filled_ = false;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
