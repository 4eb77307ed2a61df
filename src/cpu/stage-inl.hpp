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
#include "src/cpu/runs.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

template <class T>
bool is_interleaved(const Stack<T>& stack) {
  return stack.batch_stride != 0 && !stack.has_contiguous_lines() &&
         std::abs(stack.batch_stride) < std::abs(stack.col_stride);
}

/// Copies `count` matrices between any strides. It may leave out elements that are not `wanted`.
template <class T>
void copy_stack(const Stack<const T>& from, const Stack<T>& to, Index count,
                Elements wanted = Elements::all);

/// How many items to stage at once, so that interleaved operands move in long runs. An item has
/// this many elements in all its operands.
template <class T>
Index staging_group(Index elements);

/// An operand, or a row-major stand-in for `capacity` of its matrices.
template <class T>
class Stage {
  using Value = std::remove_const_t<T>;

 public:
  /// A capacity of 0 passes the operand through. Matrices in a table go one at a time.
  Stage(const Listed<T>& operand, Index capacity, Arena& arena, Elements wanted = Elements::all)
      : operand_(operand), wanted_(wanted), staged_(capacity > 0) {
    const bool shared = operand.batch_stride == 0;
    const Index held = shared ? std::min<Index>(capacity, 1) : capacity;
    // An odd number of cache lines apart, so that the same element of each falls in its own set.
    constexpr Index kPerLine = kCacheLine / sizeof(T);
    const Index stride = (ceil_div(operand.rows * operand.cols, kPerLine) | 1) * kPerLine;
    copy_ = Stack<Value>::row_major(arena.take<Value>(held * stride), operand.rows, operand.cols);
    copy_.batch_stride = shared ? 0 : stride;
  }

  [[nodiscard]] const Stack<T>& operand() const { return operand_; }

  /// For a kernel's Prefetch. An interleaved operand stands still, because its runs are fetched as
  /// they are copied: from the L3 cache they would come hardly sooner than from memory.
  [[nodiscard]] Listed<T> to_prefetch() const {
    Listed<T> result = operand_;
    if (staged_ && is_interleaved(operand_)) result.batch_stride = 0;
    return result;
  }

  /// Where matrices from `first` on are for the kernel.
  [[nodiscard]] Stack<T> place(Index first) const {
    return staged_ ? Stack<T>(copy_) : Stack<T>(operand_.from(first));
  }

  /// The same, holding the operand's values. A stand-in can hold their conjugates.
  Stack<T> read(Index first, Index count, bool conjugate = false) {
    const bool shared = operand_.batch_stride == 0;
    if (staged_ && !(shared && filled_)) {
      if (shared) count = 1;
      copy_stack<Value>(operand_.from(first), copy_, count, wanted_);
      for (Index matrix = 0; conjugate && matrix < count; ++matrix) {
        Real<Value>* const parts = reals(copy_.from(matrix).data);
        for (Index i = 0; i < copy_.rows * copy_.cols; ++i) parts[2 * i + 1] *= -1;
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
  Elements wanted_;
  bool staged_;
  bool filled_ = false;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
