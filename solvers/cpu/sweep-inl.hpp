// One kernel for Cholesky, for inverting its factor and for solving with many right-hand sides. It
// takes a few columns of a tile at a time, and keeps them in registers while it subtracts
//
//   sum over k of left(:, k) conj(weights(j, k))
//
// from each column j.

#if defined(SHOAL_SOLVERS_CPU_SWEEP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_SWEEP_INL
#undef SHOAL_SOLVERS_CPU_SWEEP_INL
#else
#define SHOAL_SOLVERS_CPU_SWEEP_INL
#endif

#include <algorithm>
#include <array>
#include <cstdint>

#include "solvers/cpu/tile-inl.hpp"
#include "solvers/cpu/triangle-inl.hpp"
#include "src/cpu/prefetch.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

template <class T>
struct Sweep {
  /// The columns of a step have their diagonal entries in one block.
  static constexpr int kColumns = std::min(4, kLanes<T>);
  static constexpr int kBlocks = kRegisters / (kIsComplex<T> ? 16 : 8);

  /// A factorisation ticks once in this many k, and any sweep once for each column of a chunk.
  static constexpr int kTickEvery = 8;

  enum class Ending : std::uint8_t {
    /// The columns are stored as they are.
    none,
    /// Each is multiplied by its reciprocal, and taken from the later ones.
    substitute,
    /// The same, where the first block holds the diagonal, whose roots give the reciprocals.
    factor,
  };

  Tile<T> target;
  Tile<T> left;
  Tile<T> weights;
  /// One column, with an entry for each of the target's columns.
  Tile<T> reciprocals;
  Real<T>* roots = nullptr;

  /// Works on the columns from `column` on in `direction`, in blocks [first, last), with k in
  /// [first_k, last_k). If `left` is upper triangular, its zeros are skipped.
  HWY_NOINLINE void step(int column, int direction, int first, int last, int first_k, int last_k,
                         bool left_is_upper, Ending ending, Prefetch& prefetch) const {
    const Sweep self = *this;
    const int n = weights.rows;
    const int count = std::min(kColumns, direction > 0 ? n - column : column + 1);
    // Past the last column it is repeated, and not stored.
    std::array<int, kColumns> columns;
    std::array<Index, kColumns> offsets;
    for (int c = 0; c < kColumns; ++c) {
      columns[c] = column + direction * std::min(c, count - 1);
      offsets[c] = Tile<T>::offset(columns[c]);
    }
    in_chunks<kBlocks>(
        first, last, [&]<int Blocks>(int block, Fixed<Blocks> blocks) SHOAL_INLINE_LAMBDA {
          std::array<std::array<Pack<T>, Blocks>, kColumns> sums;
          const auto each_block = [&](const auto& body)
                                      SHOAL_INLINE_LAMBDA { repeat(0, blocks, body); };
          repeat(0, Fixed<kColumns>(), [&](int c) SHOAL_INLINE_LAMBDA {
            each_block([&](int b) SHOAL_INLINE_LAMBDA {
              sums[c][b] = self.target.get(block + b, columns[c]);
            });
          });
          const auto subtract = [&](const std::array<Pack<T>, Blocks>& values,
                                    const Real<T>* weight, int from) SHOAL_INLINE_LAMBDA {
            repeat(from, Fixed<kColumns>(), [&](int c) SHOAL_INLINE_LAMBDA {
              const Pack<T> factor = Pack<T>::broadcast(weight + offsets[c]);
              each_block([&](int b) SHOAL_INLINE_LAMBDA {
                sums[c][b] = subtract_conjugated(sums[c][b], values[b], factor);
              });
            });
          };
          const int start = left_is_upper ? std::max(first_k, block * kLanes<T>) : first_k;
          const Index left_step = self.left.column_size();
          const Index weight_step = self.weights.column_size();
          const Real<T>* source = self.left.at(block, start);
          const Real<T>* weight = self.weights.column(start);
          for (int k = start; k < last_k; ++k, source += left_step, weight += weight_step) {
            std::array<Pack<T>, Blocks> values;
            each_block([&](int b) SHOAL_INLINE_LAMBDA {
              values[b] = Pack<T>::load_once(source + b * Pack<T>::kSize);
            });
            subtract(values, weight, 0);
            if (ending == Ending::factor && k % kTickEvery == 0) prefetch.tick();
          }
          repeat(0, Fixed<kColumns>(), [&](int c) SHOAL_INLINE_LAMBDA {
            if (c >= count) return;
            Real<T>* const place = self.target.at(block, columns[c]);
            if (ending != Ending::none) {
              Pack<T> reciprocal;
              if (ending == Ending::factor && block == first) {
                sums[c][0].store(place);
                const Vec<T> root = hn::Sqrt(splat<T>(self.target.column(columns[c])[offsets[c]]));
                self.roots[columns[c]] = hn::GetLane(root);
                reciprocal = real_pack<T>(hn::Div(splat<T>(1), root));
                reciprocal.store_lane(self.reciprocals.data + offsets[c]);
              } else {
                reciprocal = Pack<T>::broadcast(self.reciprocals.data + offsets[c]);
              }
              each_block([&](int b) SHOAL_INLINE_LAMBDA {
                sums[c][b] = mul(sums[c][b], conjugate(reciprocal));
              });
            }
            each_block([&](int b)
                           SHOAL_INLINE_LAMBDA { sums[c][b].store(place + b * Pack<T>::kSize); });
            if (ending != Ending::none) subtract(sums[c], self.weights.column(columns[c]), c + 1);
            prefetch.tick();
          });
        });
  }
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
