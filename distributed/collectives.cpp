#include "shoal/distributed/collectives.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "distributed/agreement.hpp"
#include "distributed/checks.hpp"
#include "distributed/transfer.hpp"
#include "distributed/wire_order.hpp"
#include "src/fail.hpp"
#include "src/scalar.hpp"

namespace shoal {
namespace {

void move_to_parts(std::string_view op, const LocalArray& whole, int root, const Sharded& parts) {
  run(parts.communicator(), {op,
                             terms_of(parts, root),
                             parts.dtype(),
                             parts.shape(),
                             {Holding::only_on(root), whole},
                             endpoint_of(parts)});
}

/// To every rank if there is no root.
void move_to_whole(std::string_view op, const Sharded& parts, const LocalArray& whole,
                   std::optional<int> root) {
  const Holding holding = root ? Holding::only_on(*root) : Distribution::replicated();
  run(parts.communicator(), {op,
                             terms_of(parts, root),
                             parts.dtype(),
                             parts.shape(),
                             endpoint_of(parts),
                             {holding, whole}});
}

void move_between(std::string_view op, const Sharded& from, const Sharded& to) {
  const auto text = [&] { return fmt::format("{} into {}", to_string(from), to_string(to)); };
  run(from.communicator(), {op,
                            {Digest(from, to), text},
                            from.dtype(),
                            from.shape(),
                            endpoint_of(from),
                            endpoint_of(to)});
}

/// Allocates this rank's `extents()`, with their axes in the order that `model` has in memory.
template <class Extents>
Tensor allocate_like(std::string_view op, const CallTerms& terms, const Sharded& model,
                     const Extents& extents) {
  const Communicator& comm = model.communicator();
  Index order = vote_for_order(model.local().layout());
  agree(comm, op, allocating(terms), [] {}, {&order, 1});
  std::optional<Tensor> part;
  agree(comm, op, "allocating",
        [&] { part.emplace(comm.context(), model.dtype(), layout_from_vote(extents(), order)); });
  return part.value();
}

Sharded resharded(std::string_view op, const Sharded& tensor, const Distribution& distribution) {
  const Communicator& comm = tensor.communicator();
  const CallTerms terms(Digest(tensor, distribution), [&] {
    return fmt::format("{} to {}", to_string(tensor), to_string(distribution));
  });
  const Tensor part = allocate_like(op, terms, tensor, [&] {
    check_distribution(comm, op, tensor.shape(), distribution);
    return part_of(tensor.shape(), distribution, comm.rank()).extents;
  });
  Sharded result = ShardedAccess::assemble(comm, part, distribution);
  move_between(op, tensor, result);
  return result;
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
  Sharded parts = ShardedAccess::assemble(comm, part.value(), distribution);
  move_to_parts(op, whole, root, parts);
  return parts;
}

/// Allocates the whole array where it is wanted, and fills it.
Tensor collect(std::string_view op, const Sharded& parts, std::optional<int> root) {
  Tensor whole = allocate_like(op, terms_of(parts, root), parts, [&] {
    Shape shape = parts.shape();
    if (!root || root == parts.communicator().rank()) return shape;
    if (shape.rank() == 0) shape = {0};
    shape[parts.distribution().is_replicated() ? 0 : parts.distribution().axis()] = 0;
    return shape;
  });
  move_to_whole(op, parts, whole, root);
  return whole;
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
  move_to_parts("scatter", whole, root, into);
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
  move_to_parts(kOp, replicated.local(), root, replicated);
}

Tensor gather(const Sharded& tensor, int root) { return collect("gather", tensor, root); }

void gather(const Sharded& tensor, const LocalArray& whole, int root) {
  move_to_whole("gather", tensor, whole, root);
}

Tensor all_gather(const Sharded& tensor) { return collect("all_gather", tensor, std::nullopt); }

void all_gather(const Sharded& tensor, const LocalArray& whole) {
  move_to_whole("all_gather", tensor, whole, std::nullopt);
}

Sharded reshard(const Sharded& tensor, const Distribution& distribution) {
  return resharded("reshard", tensor, distribution);
}

void reshard(const Sharded& tensor, const Sharded& into) {
  constexpr std::string_view kOp = "reshard";
  const bool shared = tensor.communicator() == into.communicator();
  if (!shared || tensor.dtype() != into.dtype() || tensor.shape() != into.shape()) {
    agree(tensor.communicator(), kOp, to_string(tensor) + " into " + to_string(into), [&] {
      if (!shared) fail(kOp, "the tensors belong to different Communicators");
      fail(kOp, "the source is {}, but the destination is {}", to_string(tensor), to_string(into));
    });
  }
  move_between(kOp, tensor, into);
}

Sharded rebalance(const Sharded& tensor) {
  const Distribution& parts = tensor.distribution();
  if (parts.is_replicated()) {
    agree(tensor.communicator(), "rebalance", to_string(tensor), [] {});
    return tensor;
  }
  return resharded("rebalance", tensor,
                   Distribution::balanced(parts.axis(), parts.extent(), parts.ranks()));
}

}  // namespace shoal
