#pragma once

// Decides which rank computes which part of a sharded call. It reads only what all ranks know, so
// all decide alike.

#include <optional>
#include <span>
#include <vector>

#include "shoal/distributed/distribution.hpp"
#include "shoal/split.hpp"

namespace shoal {

/// What all ranks know of a call.
struct WholeCall {
  const Op& op;
  std::vector<Argument> arguments;
  const Options& options;
  std::vector<Distribution> inputs;
  /// Empty for an allocating call.
  std::vector<Distribution> outputs;
  int ranks = 1;
  Geometry geometry = describe(op, arguments, options);
};

/// How the work is shared, and the distribution that each operand has while it is worked on.
struct Placement {
  /// None if every rank computes everything.
  std::optional<SplitAxis> axis = std::nullopt;
  Distribution counts = Distribution::replicated();

  [[nodiscard]] bool is_reduced() const { return axis && axis->is_reduced; }
  [[nodiscard]] Distribution input(int i) const { return along(axis ? axis->inputs[i] : kNone); }
  [[nodiscard]] Distribution output(int i) const { return along(axis ? axis->outputs[i] : kNone); }
  [[nodiscard]] Distribution batch() const { return along(axis ? axis->batch_axis : kNone); }

 private:
  static constexpr std::optional<int> kNone = std::nullopt;
  [[nodiscard]] Distribution along(std::optional<int> own_axis) const {
    return own_axis ? counts.along(*own_axis) : Distribution::replicated();
  }
};

/// The operands' own split if the inputs agree on one, and otherwise what moves the fewest bytes.
Placement place(const WholeCall& call);

/// That of the caller's status array: like the first operand, outputs first, that is split along a
/// batch axis. One of extent 1 counts only if there is no other. Replicated if there is none.
Distribution status_distribution(const WholeCall& call);

/// Whether the op reads its outputs' old values.
bool accumulates(const Op& op, const Options& options);

}  // namespace shoal
