// Groups blocks by size.

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "solvers/blocks/tables.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

constexpr std::string_view kOp = "BlockPlan";

/// On a CPU a group's packed copy stays in the cache, and fills the SIMD lanes. A large block is
/// worth a call of its own, and is then not copied. On a GPU a group must be worth a launch.
Index group_capacity(DeviceKind device, Index n) {
  const Index elements = std::max<Index>(n * n, 4);
  if (device == DeviceKind::cuda) return std::max<Index>((Index{1} << 23) / elements, 1);
  constexpr Index kLargestCopied = 40;
  constexpr Index kMostLanes = 16;
  return n > kLargestCopied ? 1 : round_up(ceil_div<Index>(8192, elements), kMostLanes);
}

void find_offsets(std::span<const Index> sizes, BlockPlan::Tables& tables) {
  constexpr Index kMostElements = Index{1} << 58;
  tables.vector_offsets = tables.matrix_offsets = {0};
  for (Index block = 0; block < std::ssize(sizes); ++block) {
    const Index n = sizes[block];
    if (n < 0) fail(kOp, "block {} has size {}, but must have 0 or more", block, n);
    if (n > 0 && n > (kMostElements - tables.matrix_offsets.back()) / n) {
      fail(kOp, "block {} has size {}, which makes too many elements to address", block, n);
    }
    tables.vector_offsets.push_back(tables.vector_offsets.back() + n);
    tables.matrix_offsets.push_back(tables.matrix_offsets.back() + n * n);
  }
}

/// A group closes as soon as it is full, so groups follow the blocks' order in memory.
void find_groups(DeviceKind device, std::span<const Index> sizes, BlockPlan::Tables& tables) {
  std::map<Index, std::vector<Index>> open;
  std::set<std::tuple<Index, Index, bool>> seen;
  const auto close = [&](Index n, std::vector<Index>& blocks) {
    const Index count = std::ssize(blocks);
    if (count == 0) return;
    const BlockGroup group{n, std::ssize(tables.blocks), count,
                           blocks.back() - blocks.front() == count - 1};
    tables.groups.push_back(group);
    tables.blocks.insert(tables.blocks.end(), blocks.begin(), blocks.end());
    blocks.clear();
    if (seen.emplace(n, count, group.is_run).second) tables.distinct.push_back(group);
  };
  for (Index block = 0; block < std::ssize(sizes); ++block) {
    std::vector<Index>& blocks = open[sizes[block]];
    blocks.push_back(block);
    if (std::ssize(blocks) == group_capacity(device, sizes[block])) close(sizes[block], blocks);
  }
  for (auto& [n, blocks] : open) close(n, blocks);
}

}  // namespace

BlockPlan::BlockPlan(Context& ctx, std::span<const Index> sizes, MatrixOrder order) {
  const Shape shape{3, sizes.size()};
  Tables tables{order, {}, {}, {}, {}, {}, Tensor(ctx, DType::int64, shape)};
  find_offsets(sizes, tables);
  find_groups(ctx.device().kind, sizes, tables);
  std::vector<Index> offsets;
  offsets.reserve(shape.count());
  for (int core_rank = 0; core_rank < shape[0]; ++core_rank) {
    for (const Index block : tables.blocks) offsets.push_back(tables.offset(core_rank, block));
  }
  copy(ctx, view(offsets.data(), shape), tables.offsets);
  ctx.synchronize();  // Other streams may use the plan.
  tables_ = std::make_shared<const Tables>(std::move(tables));
}

Index BlockPlan::count() const { return std::ssize(tables_->blocks); }

Index BlockPlan::matrix_offset(Index block) const {
  static_cast<void>(vector_offset(block));
  return tables_->matrix_offsets[block];
}

Index BlockPlan::vector_offset(Index block) const {
  if (block < 0 || block > count()) fail(kOp, "there is no block {} among {}", block, count());
  return tables_->vector_offsets[block];
}

}  // namespace shoal
