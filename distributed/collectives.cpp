// Every collective moves data between the parts of a sharded tensor and a whole array.

#include "shoal/distributed/collectives.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "distributed/agreement.hpp"
#include "distributed/checks.hpp"
#include "distributed/exchange.hpp"
#include "src/fail.hpp"
#include "src/overlap.hpp"
#include "src/scalar.hpp"

namespace shoal {
namespace {

enum class Direction : std::uint8_t { to_parts, to_whole };

struct Transfer {
  std::string_view op;
  Direction direction;
  const Sharded& parts;
  const LocalArray& whole;
  /// The rank that has `whole`, unless all do.
  std::optional<int> root;
};

void check_root(const Communicator& comm, std::string_view op, std::optional<int> root) {
  if (root && (*root < 0 || *root >= comm.size())) {
    fail(op, "root is {}, but the ranks are 0 to {}", *root, comm.size() - 1);
  }
}

bool has_whole(const Communicator& comm, std::optional<int> root) {
  return root.value_or(comm.rank()) == comm.rank();
}

std::string terms_of(const Sharded& parts, std::optional<int> root) {
  return root ? fmt::format("{}, root {}", to_string(parts), *root) : to_string(parts);
}

void check_target(std::string_view op, const Tensor& target) {
  if (!target.writable()) fail(op, "the destination is read-only");
  if (may_overlap_itself(target.layout())) {
    fail(op, "the destination's elements overlap: it has shape {} and strides {}",
         to_string(target.shape()), to_string(target.strides()));
  }
}

/// Checks this rank's side of a transfer, and returns its vote for the order on the wire.
Index check(const Transfer& transfer, const Box& own) {
  const auto& [op, direction, parts, array, root] = transfer;
  const Communicator& comm = parts.communicator();
  const Tensor& part = parts.local();
  check_root(comm, op, root);
  if (!has_whole(comm, root)) {
    if (direction == Direction::to_whole) return vote_for_order(part.layout());
    check_target(op, part);
    return 0;
  }
  const Tensor& whole = checked_array(comm, op, array);
  if (whole.dtype() != parts.dtype() || whole.shape() != parts.shape()) {
    fail(op, "the whole array is {} {}, but the sharded tensor is {}", name_of(whole.dtype()),
         to_string(whole.shape()), to_string(parts));
  }
  const bool in_place =
      is_same_memory(view_of(own, whole.const_view(), whole_box(whole.shape()).origin), part);
  if (!in_place && may_overlap(whole, part)) {
    fail(op, "this rank's part overlaps the whole array, but is not its own place in it");
  }
  if (direction == Direction::to_whole) {
    check_target(op, whole);
    return vote_for_order(part.layout());
  }
  if (!in_place) check_target(op, part);
  return vote_for_order(whole.layout());
}

Plan plan_of(const Transfer& transfer, const Layout& wire) {
  const Communicator& comm = transfer.parts.communicator();
  const Index limit =
      comm.state().message_bytes / static_cast<Index>(size_of(transfer.parts.dtype()));
  const Traffic traffic{wire, transfer.parts.distribution(), comm.size(), limit};
  if (!transfer.root) return plan_all_gather(traffic, comm.rank());
  const auto plan = transfer.direction == Direction::to_parts ? plan_scatter : plan_gather;
  return plan(traffic, comm.rank(), *transfer.root);
}

void run(const Transfer& transfer) {
  const auto& [op, direction, parts, array, root] = transfer;
  const Communicator& comm = parts.communicator();
  const Box own = part_of(parts.shape(), parts.distribution(), comm.rank());
  Index order = 0;
  const auto prepare = [&] {
    order = check(transfer, own);
    reserve_packing(comm, transfer.parts.dtype(), transfer.parts.shape());
  };
  agree(comm, op, terms_of(parts, root), prepare, {&order, 1});

  // A rank that has the whole array copies its own part, and then talks through the whole.
  Window window{parts.local(), own.origin};
  if (has_whole(comm, root)) {
    window = {checked_array(comm, op, array), whole_box(parts.shape()).origin};
    const ConstView place = view_of(own, window.memory.const_view(), window.origin);
    if (direction == Direction::to_whole) {
      copy(comm.context(), parts.local(), view_of(own, window.memory.view(), window.origin));
    } else if (!is_same_memory(place, parts.local())) {
      copy(comm.context(), place, parts.local());
    }
  }
  const Layout wire = layout_from_vote(parts.shape(), order);
  carry_out(comm, op, plan_of(transfer, wire), wire, window);
  // A sender that timed out may have reused its memory, so its receiver must not succeed either.
  agree(comm, op, "finishing", [] {});
}

/// Tells every rank the dtype and layout of the root's array, and allocates and fills the parts.
template <class Distribute>
Sharded spread(const Communicator& comm, std::string_view op, std::string_view terms,
               const LocalArray& whole, int root, const Distribute& distribute) {
  constexpr int kDType = 0;
  constexpr int kOrder = 1;
  constexpr int kRank = 2;
  constexpr int kExtents = 3;
  std::array<Index, kExtents + kMaxRank> votes{};
  const auto describe_whole = [&] {
    check_root(comm, op, root);
    if (comm.rank() != root) return;
    const Tensor& array = checked_array(comm, op, whole);
    votes = {static_cast<Index>(array.dtype()), vote_for_order(array.layout()), array.rank()};
    std::ranges::copy(array.shape(), votes.begin() + kExtents);
  };
  agree(comm, op, fmt::format("root {}{}", root, terms), describe_whole, votes);

  const Shape shape = std::span(votes).subspan(kExtents, static_cast<std::size_t>(votes[kRank]));
  Distribution distribution = Distribution::replicated();
  std::optional<Tensor> part;
  agree(comm, op, "allocating", [&] {
    distribution = distribute(shape);
    check_distribution(comm, op, shape, distribution);
    const Shape extents = part_of(shape, distribution, comm.rank()).extents;
    part.emplace(comm.context(), static_cast<DType>(votes[kDType]),
                 layout_from_vote(extents, votes[kOrder]));
  });
  Sharded parts = ShardedAccess::assemble(comm, checked_array(comm, op, part), distribution);
  run({op, Direction::to_parts, parts, whole, root});
  return parts;
}

/// Allocates the whole array where it is wanted, and fills it.
Tensor collect(std::string_view op, const Sharded& parts, std::optional<int> root) {
  const Communicator& comm = parts.communicator();
  Index order = vote_for_order(parts.local().layout());
  agree(comm, op, terms_of(parts, root) + ", allocating", [] {}, {&order, 1});
  Shape shape = parts.shape();
  if (!has_whole(comm, root)) {
    if (shape.rank() == 0) shape = {0};
    shape[parts.distribution().is_replicated() ? 0 : parts.distribution().axis()] = 0;
  }
  std::optional<Tensor> whole;
  agree(comm, op, "allocating",
        [&] { whole.emplace(comm.context(), parts.dtype(), layout_from_vote(shape, order)); });
  run({op, Direction::to_whole, parts, whole, root});
  return checked_array(comm, op, whole);
}

}  // namespace

Sharded scatter(const Communicator& comm, const LocalArray& whole, int root,
                const ScatterOptions& options) {
  const std::string terms = fmt::format(", axis {}", options.axis);
  return spread(comm, "scatter", terms, whole, root, [&](const Shape& shape) {
    if (!options.counts.empty()) return Distribution::split(options.axis, options.counts);
    check_axis("scatter", shape, options.axis);
    return Distribution::balanced(options.axis, shape[options.axis], comm.size());
  });
}

void scatter(const LocalArray& whole, const Sharded& into, int root) {
  run({"scatter", Direction::to_parts, into, whole, root});
}

Sharded broadcast(const Communicator& comm, const LocalArray& whole, int root) {
  return spread(comm, "broadcast", "", whole, root,
                [](const Shape&) { return Distribution::replicated(); });
}

void broadcast(const Sharded& replicated, int root) {
  constexpr std::string_view kOp = "broadcast";
  if (!replicated.distribution().is_replicated()) {
    agree(replicated.communicator(), kOp, terms_of(replicated, root),
          [&] { fail(kOp, "the tensor is {}, but must be replicated", to_string(replicated)); });
  }
  run({kOp, Direction::to_parts, replicated, replicated.local(), root});
}

Tensor gather(const Sharded& tensor, int root) { return collect("gather", tensor, root); }

void gather(const Sharded& tensor, const LocalArray& whole, int root) {
  run({"gather", Direction::to_whole, tensor, whole, root});
}

Tensor all_gather(const Sharded& tensor) { return collect("all_gather", tensor, std::nullopt); }

void all_gather(const Sharded& tensor, const LocalArray& whole) {
  run({"all_gather", Direction::to_whole, tensor, whole, std::nullopt});
}

}  // namespace shoal
