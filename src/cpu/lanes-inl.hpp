// One matrix per SIMD lane: a group of kLanes matrices is a single matrix of packs.

#if defined(SHOAL_SRC_CPU_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SRC_CPU_LANES_INL
#undef SHOAL_SRC_CPU_LANES_INL
#else
#define SHOAL_SRC_CPU_LANES_INL
#endif

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "src/arena.hpp"
#include "src/cpu/transpose-inl.hpp"
#include "src/stack.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// A row-major matrix of packs, `pitch` packs from row to row.
template <class T, class Pitch = int>
struct LaneMatrix {
  Real<T>* data;
  Pitch pitch;

  [[nodiscard]] HWY_INLINE Real<T>* at(Index row, Index col) const {
    return data + (row * pitch + col) * Pack<T>::kSize;
  }
  [[nodiscard]] HWY_INLINE Pack<T> get(int row, int col) const {
    return Pack<T>::load(at(row, col));
  }
  HWY_INLINE void set(int row, int col, Pack<T> value) const { value.store(at(row, col)); }
  [[nodiscard]] HWY_INLINE LaneMatrix from_column(int col) const { return {at(0, col), pitch}; }

  /// Overwrites the matrix in one lane.
  void set_matrix(Index lane, const Stack<const T>& matrix) const {
    for (Index row = 0; row < matrix.rows; ++row) {
      for (Index col = 0; col < matrix.cols; ++col) set_lane(at(row, col) + lane, matrix(row, col));
    }
  }
};

/// Groups that lie one after another in scratch. Several go through each stage of a kernel
/// together, which hides the latency of one behind the others.
template <class T>
struct LaneBlock {
  Real<T>* data = nullptr;
  /// Reals from group to group.
  Index step = 0;

  [[nodiscard]] Real<T>* group(Index number) const { return data + number * step; }
  [[nodiscard]] LaneBlock shifted(Index packs) const {
    return {data + packs * Pack<T>::kSize, step};
  }
};

/// The number of groups in a block that stays in the L1 cache.
template <class T>
Index groups_per_block(Index packs_per_group, Index matrices) {
  constexpr Index kBlockBytes = Index{8} << 10;
  const Index bytes = packs_per_group * kLanes<T> * static_cast<Index>(sizeof(T));
  return std::clamp<Index>(kBlockBytes / bytes, 1, ceil_div<Index>(matrices, kLanes<T>));
}

/// Moves an operand's matrices to and from LaneMatrix form. T is const for an input.
template <class T>
class LaneOperand {
  using Value = std::remove_const_t<T>;
  using R = Real<T>;
  static constexpr int kWidth = kLanes<T>;

 public:
  /// Takes scratch for matrices of up to this shape.
  LaneOperand(const Stack<T>& largest, Arena& arena)
      : slots_(arena.take<std::int32_t>(largest.rows * largest.cols * kParts<T>)) {}

  void bind(const Stack<T>& operand, Index pitch) {
    const bool columnwise = operand.cols == 1 || (operand.rows > 1 && operand.is_columnwise());
    lines_ = columnwise ? operand.transposed() : operand;
    std::int32_t* slot = slots_;
    for (Index line = 0; line < lines_.rows; ++line) {
      for (Index i = 0; i < lines_.cols; ++i) {
        const Index pack = columnwise ? i * pitch + line : line * pitch + i;
        for (Index part = 0; part < kParts<T>; ++part) {
          *slot++ = static_cast<std::int32_t>(pack * Pack<Value>::kSize + part * kWidth);
        }
      }
    }
    if (lines_.row_stride == lines_.cols * lines_.col_stride) {
      lines_.cols *= lines_.rows;
      lines_.rows = 1;
    }
  }

  /// Spare lanes of the last group get copies of the last matrix.
  HWY_NOINLINE void load(Index first, Index count, const LaneBlock<Value> block) const {
    walk(
        first, count, block,
        [](T* elements, R* pack)
            SHOAL_INLINE_LAMBDA { Pack<Value>::load_elements(elements).store(pack); },
        [](const auto& lines, Index length, R* group, const std::int32_t* slots)
            SHOAL_INLINE_LAMBDA {
              Lines<const R> sources;
              repeat(0, Fixed<kWidth>(), [&](int i) SHOAL_INLINE_LAMBDA { sources[i] = lines[i]; });
              read_across<R>(sources, length, [&](Index i, Vec<T> values) SHOAL_INLINE_LAMBDA {
                hn::Store(values, Tag<T>(), group + slots[i]);
              });
            });
  }

  HWY_NOINLINE void store(Index first, Index count, const LaneBlock<Value> block) const {
    walk(
        first, count, block,
        [](T* elements, R* pack)
            SHOAL_INLINE_LAMBDA { Pack<Value>::load(pack).store_elements(elements); },
        [](const auto& lines, Index length, R* group, const std::int32_t* slots)
            SHOAL_INLINE_LAMBDA {
              write_across<R>(lines, length, [&](Index i) SHOAL_INLINE_LAMBDA {
                return hn::Load(Tag<T>(), group + slots[i]);
              });
            });
  }

 private:
  /// Visits the operand in the longest contiguous stretches that it has: `move_pack` where lanes
  /// are neighbours in memory, and `move_lines` otherwise.
  template <class MovePack, class MoveLines>
  HWY_INLINE void walk(Index first, Index count, LaneBlock<Value> block, const MovePack& move_pack,
                       const MoveLines& move_lines) const {
    const Stack<T> stack = lines_.from(first);
    const std::int32_t* const all_slots = slots_;
    const Index whole_groups = stack.batch_stride == 1 ? count / kWidth : 0;
    const std::int32_t* slots = all_slots;
    for (Index line = 0; whole_groups > 0 && line < stack.rows; ++line) {
      for (Index i = 0; i < stack.cols; ++i, slots += kParts<T>) {
        T* const elements = &stack(line, i);
        R* const pack = block.data + *slots;
        for (Index group = 0; group < whole_groups; ++group) {
          // There are too many streams here for the hardware to follow.
          __builtin_prefetch(elements + count + group * kWidth, 0, 2);
          move_pack(elements + group * kWidth, pack + group * block.step);
        }
      }
    }
    const Index stretch = stack.col_stride == 1 ? stack.cols : 1;
    for (Index group = whole_groups; group * kWidth < count; ++group) {
      const Stack<T> matrices = stack.from(group * kWidth);
      slots = all_slots;
      for (Index line = 0; line < stack.rows; ++line) {
        for (Index i = 0; i < stack.cols; i += stretch, slots += stretch * kParts<T>) {
          move_lines(lines_from(reals(&matrices(line, i)), stack.batch_stride * kParts<T>,
                                count - group * kWidth),
                     stretch * kParts<T>, block.group(group), slots);
        }
      }
    }
  }

  /// The operand, turned so that its rows are its densest lines.
  Stack<T> lines_;
  /// For each real of a matrix, in the order of `lines_`, its offset in a group.
  std::int32_t* slots_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
