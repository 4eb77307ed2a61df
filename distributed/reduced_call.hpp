#pragma once

#include <optional>
#include <vector>

#include "distributed/placement.hpp"
#include "shoal/distributed/sharded.hpp"
#include "src/tiling.hpp"

namespace shoal {

/// One rank's side of a call that is split along an axis that it reduces. Every rank adds to the
/// whole output, so the output is taken a tile at a time, which bounds the partial results.
class ReducedCall {
 public:
  /// Allocates, and is not collective. `inputs` are this rank's parts, which need not be filled
  /// yet.
  ReducedCall(const WholeCall& call, std::vector<ConstView> inputs, Sharded output);

  void run() const;

 private:
  [[nodiscard]] Layout partial_layout(const Shape& extents) const;
  [[nodiscard]] std::vector<ConstView> inputs_for(const Box& tile) const;
  void reduce(const std::vector<ConstView>& inputs, const Tensor& partial) const;

  const Op& op_;
  std::vector<ConstView> inputs_;
  Sharded output_;
  std::vector<SplitAxis> axes_;
  PartialCall parts_;
  Tiling tiles_;
  /// For one tile. None if the total of the partial results is the output, with nothing left to do.
  std::optional<Tensor> buffer_;
};

}  // namespace shoal
