#include "shoal/distributed/sharded.hpp"

#include <fmt/format.h>

#include "distributed/agreement.hpp"
#include "distributed/checks.hpp"
#include "distributed/holding.hpp"

namespace shoal {

Sharded::Sharded(Communicator comm, Tensor local, Distribution distribution)
    : comm_(std::move(comm)),
      local_(std::move(local)),
      distribution_(std::move(distribution)),
      shape_(local_.shape()) {
  if (!distribution_.is_replicated()) shape_[distribution_.axis()] = distribution_.extent();
  static_cast<void>(shape_.count());  // Refuses a whole that is too large to index.
}

Sharded Sharded::from_local(const Communicator& comm, const LocalArray& local, int axis) {
  constexpr std::string_view kOp = "from_local";
  agree(comm, kOp, fmt::format("{}, axis {}", terms_of(local, axis), axis),
        [&] { check_axis(kOp, checked_array(comm, kOp, local).shape(), axis); });
  const Tensor& part = checked_array(comm, kOp, local);
  return {comm, part, Distribution::split(axis, from_every_rank(comm, kOp, part.shape()[axis]))};
}

Sharded Sharded::replicated(const Communicator& comm, const LocalArray& local) {
  constexpr std::string_view kOp = "replicated";
  agree(comm, kOp, terms_of(local), [&] { checked_array(comm, kOp, local); });
  return {comm, checked_array(comm, kOp, local), Distribution::replicated()};
}

Sharded Sharded::allocate(const Communicator& comm, DType dtype, const Shape& shape,
                          const Distribution& distribution) {
  constexpr std::string_view kOp = "allocate";
  std::optional<Tensor> part;
  const std::string terms =
      fmt::format("{} {} {}", name_of(dtype), to_string(shape), to_string(distribution));
  agree(comm, kOp, terms, [&] {
    check_distribution(comm, kOp, shape, distribution);
    part.emplace(comm.context(), dtype, part_of(shape, distribution, comm.rank()).extents);
  });
  return {comm, checked_array(comm, kOp, part), distribution};
}

std::string to_string(const Sharded& tensor) {
  return fmt::format("{} {} {}", name_of(tensor.dtype()), to_string(tensor.shape()),
                     to_string(tensor.distribution()));
}

}  // namespace shoal
