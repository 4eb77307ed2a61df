// Groups blocks by size.

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "solvers/blocks/tables.hpp"
#include "src/cpu/list_lookahead.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

constexpr std::string_view kOp = "BlockPlan";

/// So many neighbours of one size are worth a call of their own on a CPU.
constexpr Index kLongRun = 256;

/// On a GPU a group must be worth a launch. On a CPU it must be worth a call, yet span little
/// memory unless it is a run: small blocks share cache lines with those of other groups.
Index group_capacity(DeviceKind device, Index n, bool is_run) {
  const Index elements = std::max<Index>(n * n, 4);
  if (device == DeviceKind::cuda) return std::max<Index>((Index{1} << 23) / elements, 1);
  if (n > kLargestOwnBlock) return 1;
  const Index count = std::min<Index>((Index{1} << 17) / elements, is_run ? 16384 : 2048);
  return count < kMostLanes ? count : count - count % kMostLanes;
}

bool is_run(const std::vector<Index>& blocks) {
  return blocks.back() - blocks.front() == std::ssize(blocks) - 1;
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
  std::map<std::tuple<Index, Index, bool>, BlockGroup> kinds;
  const bool on_cpu = device == DeviceKind::cpu;
  const auto close = [&](Index n, std::vector<Index>& blocks) {
    if (blocks.empty()) return;
    const BlockGroup group{n, std::ssize(tables.blocks), std::ssize(blocks), is_run(blocks)};
    tables.groups.push_back(group);
    tables.blocks.insert(tables.blocks.end(), blocks.begin(), blocks.end());
    if (group.is_run && group.count >= kLongRun)
      tables.elements_in_long_runs += group.count * n * n;
    blocks.clear();
    // A CPU kernel needs no more workspace for a shorter batch.
    BlockGroup& kind = kinds[{n, on_cpu ? 0 : group.count, group.is_run}];
    if (group.count > kind.count) kind = group;
  };
  for (Index block = 0; block < std::ssize(sizes); ++block) {
    const Index n = sizes[block];
    std::vector<Index>& blocks = open[n];
    if (on_cpu && std::ssize(blocks) >= kLongRun && is_run(blocks) && blocks.back() != block - 1) {
      close(n, blocks);
    }
    blocks.push_back(block);
    if (std::ssize(blocks) >= group_capacity(device, n, is_run(blocks))) close(n, blocks);
  }
  for (auto& [n, blocks] : open) close(n, blocks);
  for (const auto& [key, group] : kinds) tables.distinct.push_back(group);
}

}  // namespace

BlockPlan::BlockPlan(Context& ctx, std::span<const Index> sizes, MatrixOrder order) {
  const Shape shape{3 * std::ssize(sizes) + cpu::kListLookahead};
  Tables tables{order, {}, {}, {}, {}, 0, {}, Tensor(ctx, DType::int64, shape)};
  find_offsets(sizes, tables);
  find_groups(ctx.device().kind, sizes, tables);
  std::vector<Index> offsets;
  offsets.reserve(shape.count());
  for (int core_rank = 0; core_rank < 3; ++core_rank) {
    for (const Index block : tables.blocks) offsets.push_back(tables.offset(core_rank, block));
  }
  offsets.resize(shape.count());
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
