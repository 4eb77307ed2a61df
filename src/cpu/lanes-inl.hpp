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
#include "src/cpu/listed.hpp"
#include "src/cpu/pack-inl.hpp"
#include "src/cpu/prefetch.hpp"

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

  /// Overwrites one matrix of the block, whose rows are `pitch` packs apart.
  void set_matrix(Index number, int pitch, const Stack<const T>& matrix) const {
    const LaneMatrix<T> lane{group(number / kLanes<T>) + number % kLanes<T>, pitch};
    for (Index row = 0; row < matrix.rows; ++row) {
      for (Index col = 0; col < matrix.cols; ++col) set_lane(lane.at(row, col), matrix(row, col));
    }
  }
};

/// One vector for each row or column of a group, in scratch.
template <class T>
struct LaneValues {
  Real<T>* data;

  [[nodiscard]] HWY_INLINE Vec<T> get(Index i) const {
    return hn::Load(Tag<T>(), data + i * kLanes<T>);
  }
  HWY_INLINE void set(Index i, Vec<T> value) const {
    hn::Store(value, Tag<T>(), data + i * kLanes<T>);
  }
};

/// The number of groups in a block. Blocks are small, so that memory is kept busy evenly, except
/// that an interleaved `operand` needs a few cache lines from each of its many streams at a time.
template <class T>
Index groups_per_block(Index packs_per_group, Index matrices, const Stack<const T>& operand);

/// Moves an operand's matrices to and from LaneMatrix form.
template <class T>
class LaneOperand {
  using R = Real<T>;

 public:
  /// Takes scratch for matrices of up to this shape.
  LaneOperand(const Stack<const T>& largest, Arena& arena)
      : slots_(arena.take<std::int32_t>(largest.rows * largest.cols * kParts<T>)) {}

  /// Rows will be `pitch` packs apart. A streaming operand prefetches as it moves, which suits a
  /// kernel with little arithmetic; other kernels use a Prefetch. Unless `upper_pack` is 0, that
  /// one pack stands for all entries above the diagonal.
  void bind(const Stack<const T>& operand, Index pitch, bool streaming, Index upper_pack = 0);

  /// `matrices` have the strides of the operand. Spare lanes get copies of the last matrix.
  /// `prefetch`, if given, ticks as the data moves, so that memory is not idle meanwhile.
  HWY_INLINE void load(const Stack<const T>& matrices, Index count, const LaneBlock<T> block,
                       Prefetch* prefetch = nullptr) const {
    if (load_packed_ != nullptr && count % kLanes<T> == 0) {
      load_packed_(reals(matrices.data), count / kLanes<T>, block.data, block.step, slots_);
    } else {
      move(matrices.data, count, block, prefetch);
    }
  }

  HWY_INLINE void store(const Stack<T>& matrices, Index count, const LaneBlock<T> block,
                        Prefetch* prefetch = nullptr) const {
    if (store_packed_ != nullptr && count % kLanes<T> == 0) {
      store_packed_(reals(matrices.data), count / kLanes<T>, block.data, block.step, slots_);
    } else {
      move(matrices.data, count, block, prefetch);
    }
  }

  /// The same two, for matrices that may be in a table. Only the least are prefetched here.
  template <class U>
  HWY_INLINE void load(const Listed<U>& matrices, Index count, const LaneBlock<T> block) const {
    if (matrices.offsets.empty()) return load(Stack<const T>(matrices), count, block);
    move_listed<const T>(matrices.data, matrices.offsets.data(), count, block);
  }

  template <class U>
  HWY_INLINE void store(const Listed<U>& matrices, Index count, const LaneBlock<T> block) const {
    if (matrices.offsets.empty()) return store(Stack<T>(matrices), count, block);
    move_listed(matrices.data, matrices.offsets.data(), count, block);
  }

 private:
  /// Loads from const data, and stores to any other.
  template <class U>
  void move(U* data, Index count, LaneBlock<T> block, Prefetch* prefetch) const;
  template <class U>
  void move_listed(U* data, const Index* offsets, Index count, LaneBlock<T> block) const;

  /// The operand, turned so that its rows are its densest lines.
  Stack<const T> lines_;
  /// For each real of a matrix, in the order of `lines_`, its offset in a group.
  std::int32_t* slots_;
  bool streaming_ = false;
  bool crowded_ = false;
  void (*load_packed_)(const R*, Index, R*, Index, const std::int32_t*) = nullptr;
  void (*store_packed_)(R*, Index, R*, Index, const std::int32_t*) = nullptr;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
