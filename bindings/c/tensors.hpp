#pragma once

// DLPack's tensors as shoal's, and back.

#include <memory>
#include <string_view>

#include "shoal/shoal.h"
#include "shoal/tensor.hpp"

namespace shoal::c {

DLDevice to_dlpack(Device device);
DLDataType to_dlpack(DType dtype);

/// Managed memory counts as being on the context's device. Errors call the tensor `name`.
View view_of(const Context& ctx, std::string_view op, std::string_view name,
             const DLTensor* tensor);

struct CallDeleter {
  void operator()(DLManagedTensor* tensor) const { tensor->deleter(tensor); }
};
using ManagedTensor = std::unique_ptr<DLManagedTensor, CallDeleter>;

ManagedTensor to_dlpack(const Tensor& tensor);

}  // namespace shoal::c
