#include "shoal/distributed/blocks.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <string>
#include <vector>

#include "distributed/agreement.hpp"
#include "distributed/block_work.hpp"
#include "src/fail.hpp"
#include "src/scalar.hpp"

namespace shoal {
namespace {

/// Even an empty block counts.
double work_of(Index n) { return 1 + block_work(n); }

}  // namespace

BlockShares share_blocks(std::span<const Index> sizes, int ranks) {
  constexpr std::string_view kOp = "share_blocks";
  constexpr double kMostElements = 0x1p58;
  if (ranks < 1) fail(kOp, "there are {} ranks, but must be at least one", ranks);
  double total = 0;
  double elements = 0;
  for (const Index n : sizes) {
    elements += static_cast<double>(n) * static_cast<double>(n);
    if (n < 0 || elements > kMostElements)
      fail(kOp, "a block has size {}, which is negative or too large", n);
    total += work_of(n);
  }
  std::vector<Index> blocks(ranks);
  std::vector<Index> vectors(ranks);
  std::vector<Index> matrices(ranks);
  double before = 0;
  for (const Index n : sizes) {
    // A block goes to the rank in whose share its middle lies.
    const int rank =
        std::min(static_cast<int>((before + work_of(n) / 2) / total * ranks), ranks - 1);
    ++blocks[rank];
    vectors[rank] += n;
    matrices[rank] += n * n;
    before += work_of(n);
  }
  return {Distribution::split(0, blocks), Distribution::split(0, vectors),
          Distribution::split(0, matrices)};
}

void apply(const BlockPlan& plan, const Op& op, std::span<const Sharded> inputs,
           std::span<const Sharded> outputs, const Options& options) {
  if (inputs.empty()) fail(op.name, "has inputs, but got none");
  const Communicator& comm = inputs[0].communicator();
  std::string terms = options.status ? "blocks with a status" : "blocks";
  for (int i = 0; i < std::min<Index>(options.values.size(), std::ssize(op.options)); ++i) {
    terms += ", " + option_text(op.options[i], options.values[i]);
  }
  std::vector<ConstView> given;
  std::vector<View> written;
  agree(comm, op.name, terms, [&] {
    const auto part_of = [&](const Sharded& operand) -> const Tensor& {
      if (operand.distribution().is_replicated()) {
        fail(op.name, "blocks must be split over the ranks, but an operand is {}",
             to_string(operand));
      }
      return operand.local();
    };
    for (const Sharded& input : inputs) given.push_back(part_of(input));
    for (const Sharded& output : outputs) written.push_back(part_of(output));
    workspace_size(comm.context(), plan, op, given, written, options);  // Checks the shapes.
  });
  const std::vector<Index> counts = from_every_rank(comm, op.name, plan.count());
  const Index first = std::reduce(counts.begin(), counts.begin() + comm.rank());
  const Failures failures = agree_on_failures(comm, op.name, false, [&] {
    Failures own = try_apply(comm.context(), plan, op, given, written, options);
    own.renumber([&](Index block) { return first + block; });
    return own;
  });
  if (failures.count() > 0)
    throw NumericalError(op, failures, std::reduce(counts.begin(), counts.end()));
}

void inverse(const BlockPlan& plan, const Sharded& a, const Sharded& x,
             const InverseOptions& options) {
  shoal::apply(plan, inverse_op(), {&a, 1}, {&x, 1}, to_options(options));
}

void solve_vector(const BlockPlan& plan, const Sharded& a, const Sharded& b, const Sharded& x,
                  const SolveOptions& options) {
  shoal::apply(plan, solve_vector_op(), std::array{a, b}, {&x, 1}, to_options(options));
}

void matvec(const BlockPlan& plan, const Sharded& a, const Sharded& x, const Sharded& y,
            const MatvecOptions& options) {
  shoal::apply(plan, matvec_op(), std::array{a, x}, {&y, 1}, to_options(options));
}

}  // namespace shoal
