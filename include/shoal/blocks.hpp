#pragma once

// Batches of square matrices of mixed sizes, packed end to end in arrays of one axis. An array of
// vectors holds n elements for each block, likewise, and a status array one.

#include <cstdint>
#include <memory>
#include <span>

#include "shoal/matmul.hpp"
#include "shoal/op.hpp"
#include "shoal/solve.hpp"

namespace shoal {

enum class MatrixOrder : std::uint8_t { row_major, column_major };

/// Groups blocks by size, once for any number of calls, ops and dtypes on one device. Copies share
/// their tables, and no call changes them.
class BlockPlan {
 public:
  /// `sizes` is on the host, and has the n of each block. Sizes may be 0.
  BlockPlan(Context& ctx, std::span<const std::int64_t> sizes,
            MatrixOrder order = MatrixOrder::row_major);

  [[nodiscard]] std::int64_t count() const;

  /// Where a block starts in an array of matrices, or of vectors. Block count() starts at the end.
  [[nodiscard]] std::int64_t matrix_offset(std::int64_t block) const;
  [[nodiscard]] std::int64_t vector_offset(std::int64_t block) const;
  [[nodiscard]] std::int64_t matrix_elements() const { return matrix_offset(count()); }
  [[nodiscard]] std::int64_t vector_elements() const { return vector_offset(count()); }

  struct Tables;
  [[nodiscard]] const Tables& tables() const { return *tables_; }

 private:
  std::shared_ptr<const Tables> tables_;
};

/// Each block gets the result and the status that the op gives it in a uniform batch.
/// `x` may be `a` in inverse, and `b` in solve_vector.
void inverse(Context& ctx, const BlockPlan& plan, const ConstView& a, const View& x,
             const InverseOptions& options = {});
void solve_vector(Context& ctx, const BlockPlan& plan, const ConstView& a, const ConstView& b,
                  const View& x, const SolveOptions& options = {});
void matvec(Context& ctx, const BlockPlan& plan, const ConstView& a, const ConstView& x,
            const View& y, const MatvecOptions& options = {});

// The same for any op on matrices, such as lu, lu_solve_vector, cholesky or det. All core axes of a
// block have its size. These three are as in op.hpp.
void apply(Context& ctx, const BlockPlan& plan, const Op& op, std::span<const ConstView> inputs,
           std::span<const View> outputs, const Options& options);
[[nodiscard]] Failures try_apply(Context& ctx, const BlockPlan& plan, const Op& op,
                                 std::span<const ConstView> inputs, std::span<const View> outputs,
                                 const Options& options);
std::size_t workspace_size(const Context& ctx, const BlockPlan& plan, const Op& op,
                           std::span<const ConstView> inputs, std::span<const View> outputs,
                           const Options& options);

}  // namespace shoal
