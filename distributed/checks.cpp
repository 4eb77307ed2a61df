#include "distributed/checks.hpp"

#include <fmt/format.h>

#include <vector>

#include "distributed/state.hpp"
#include "src/backend.hpp"
#include "src/fail.hpp"
#include "src/overlap.hpp"

namespace shoal {

const Tensor& checked_array(const Communicator& comm, std::string_view op,
                            const LocalArray& array) {
  const std::optional<Tensor>& tensor = array.tensor();
  if (!tensor) fail(op, "needs an array, but got none");
  if (comm.context().device() != comm.state().device) {
    fail(op, "the context now runs on {}, but the Communicator was made for {}",
         to_string(comm.context().device()), to_string(comm.state().device));
  }
  if (!comm.context().device().can_access(tensor->device())) {
    fail(op, "the array is on {}, but the context runs on {}", to_string(tensor->device()),
         to_string(comm.context().device()));
  }
  if (tensor->count() > 0 && tensor->const_view().data() == nullptr) {
    fail(op, "the array has shape {}, but a null pointer", to_string(tensor->shape()));
  }
  if (tensor->count() > 0) {
    comm.context().backend().check_location(op, "the array", tensor->const_view().data());
  }
  return *tensor;
}

void check_target(std::string_view op, const Tensor& target, std::string_view name) {
  if (!target.writable()) fail(op, "{} is read-only, so it cannot be written", name);
  if (may_overlap_itself(target.layout())) {
    fail(op, "{}'s elements overlap: it has shape {} and strides {}", name,
         to_string(target.shape()), to_string(target.strides()));
  }
}

void check_root(const Communicator& comm, std::string_view op, int root) {
  if (root < 0 || root >= comm.size()) {
    fail(op, "root is {}, but the ranks are 0 to {}", root, comm.size() - 1);
  }
}

void check_axis(std::string_view op, const Shape& shape, int axis) {
  if (axis < 0 || axis >= shape.rank()) {
    fail(op, "shape {} has no axis {} to split", to_string(shape), axis);
  }
}

void check_distribution(const Communicator& comm, std::string_view op, const Shape& shape,
                        const Distribution& distribution) {
  if (distribution.is_replicated()) return;
  check_axis(op, shape, distribution.axis());
  if (distribution.ranks() != comm.size()) {
    fail(op, "there are {} counts for {} ranks", distribution.ranks(), comm.size());
  }
  if (distribution.extent() != shape[distribution.axis()]) {
    fail(op, "the counts add up to {}, but axis {} of shape {} has {}", distribution.extent(),
         distribution.axis(), to_string(shape), shape[distribution.axis()]);
  }
}

std::string terms_of(const LocalArray& local, std::optional<int> free_axis) {
  const std::optional<Tensor>& tensor = local.tensor();
  if (!tensor) return "no array";
  std::vector<std::string> extents;
  extents.reserve(kMaxRank);
  for (int axis = 0; axis < tensor->rank(); ++axis) {
    extents.push_back(axis == free_axis ? "*" : std::to_string(tensor->shape()[axis]));
  }
  return fmt::format("{} ({})", name_of(tensor->dtype()), fmt::join(extents, ", "));
}

}  // namespace shoal
