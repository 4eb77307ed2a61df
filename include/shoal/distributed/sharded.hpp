#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <utility>

#include "shoal/distributed/communicator.hpp"
#include "shoal/distributed/distribution.hpp"
#include "shoal/tensor.hpp"

namespace shoal {

/// This rank's argument to a collective call, taken without a copy. A Tensor or a managed Kokkos
/// view is kept alive; a View or ConstView is borrowed. Where only the root's argument is used,
/// the other ranks may pass std::nullopt.
class LocalArray {
 public:
  template <class Array>
    requires std::constructible_from<Tensor, const Array&>
  LocalArray(const Array& array) : tensor_(std::in_place, array) {}
  LocalArray(std::optional<Tensor> tensor) : tensor_(std::move(tensor)) {}
  LocalArray(std::nullopt_t /*none*/) {}

  [[nodiscard]] const std::optional<Tensor>& tensor() const { return tensor_; }

 private:
  std::optional<Tensor> tensor_;
};

/// A tensor that the ranks of a communicator hold between them. Copies share the memory.
class Sharded {
 public:
  /// Joins the ranks' arrays along `axis`, in the order of the ranks and without a copy. Their
  /// dtypes and their other extents must agree; their strides need not.
  static Sharded from_local(const Communicator& comm, const LocalArray& local, int axis = 0);

  /// Declares that every rank's array holds the same values. Only dtypes and shapes are compared.
  static Sharded replicated(const Communicator& comm, const LocalArray& local);

  /// Uninitialised, with each part packed row-major.
  static Sharded allocate(const Communicator& comm, DType dtype, const Shape& shape,
                          const Distribution& distribution);

  /// This rank's part.
  [[nodiscard]] const Tensor& local() const { return local_; }
  /// The shape of the whole tensor.
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] DType dtype() const { return local_.dtype(); }
  [[nodiscard]] const Distribution& distribution() const { return distribution_; }
  [[nodiscard]] const Communicator& communicator() const { return comm_; }

 private:
  friend struct ShardedAccess;
  Sharded(Communicator comm, Tensor local, Distribution distribution);

  Communicator comm_;
  Tensor local_;
  Distribution distribution_;
  Shape shape_;
};

/// "float64 (7, 3, 3) split along axis 0 as 4, 0, 3".
std::string to_string(const Sharded& tensor);

}  // namespace shoal
