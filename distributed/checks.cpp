#include "distributed/checks.hpp"

#include "src/fail.hpp"

namespace shoal {

const Tensor& checked_array(const Communicator& comm, std::string_view op,
                            const LocalArray& array) {
  const std::optional<Tensor>& tensor = array.tensor();
  if (!tensor) fail(op, "needs an array, but got none");
  if (!comm.context().device().can_access(tensor->device())) {
    fail(op, "the array is on {}, but the context runs on {}", to_string(tensor->device()),
         to_string(comm.context().device()));
  }
  if (tensor->count() > 0 && tensor->const_view().data() == nullptr) {
    fail(op, "the array has shape {}, but a null pointer", to_string(tensor->shape()));
  }
  return *tensor;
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

}  // namespace shoal
