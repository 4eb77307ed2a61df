#include "distributed/placement.hpp"

#include <algorithm>
#include <iterator>

#include "distributed/holding.hpp"
#include "src/call.hpp"

namespace shoal {
namespace {

/// The ways to share the work that leave some operand where it is, outputs first. An axis of
/// extent 1 puts all the work on one rank, so those are last.
std::vector<Placement> operands_splits(const WholeCall& call, const std::vector<SplitAxis>& axes) {
  std::vector<Placement> splits;
  std::vector<Placement> last;
  splits.reserve(call.outputs.size() + call.inputs.size());
  const auto add = [&](const std::vector<Distribution>& operands, auto SplitAxis::* own_axes) {
    for (int i = 0; i < std::ssize(operands); ++i) {
      if (operands[i].is_replicated()) continue;
      for (const SplitAxis& axis : axes) {
        if ((axis.*own_axes)[i] != operands[i].axis()) continue;
        (axis.extent == 1 ? last : splits).push_back({axis, operands[i]});
      }
    }
  };
  add(call.outputs, &SplitAxis::outputs);
  add(call.inputs, &SplitAxis::inputs);
  splits.insert(splits.end(), last.begin(), last.end());
  return splits;
}

/// Balanced splits of the axes that give every rank work, or else of the longest.
std::vector<Placement> new_splits(const std::vector<SplitAxis>& axes, int ranks) {
  std::int64_t longest = 0;
  for (const SplitAxis& axis : axes) longest = std::max(longest, axis.is_reduced ? 0 : axis.extent);
  std::vector<Placement> splits;
  for (const SplitAxis& axis : axes) {
    if (!axis.is_reduced && axis.extent >= std::min<std::int64_t>(ranks, longest)) {
      splits.push_back({axis, Distribution::balanced(0, axis.extent, ranks)});
    }
  }
  return splits;
}

/// Bytes that cross between ranks, in all.
class Cost {
 public:
  explicit Cost(const WholeCall& call) : call_(call), geometry_(call.geometry) {}

  [[nodiscard]] double of_inputs(const Placement& placement) const {
    double bytes = 0;
    for (int i = 0; i < std::ssize(call_.inputs); ++i) {
      const Argument& input = call_.arguments[i];
      bytes += moving(input.dtype, input.shape, call_.inputs[i], placement.input(i));
    }
    return bytes;
  }

  [[nodiscard]] double of_outputs(const Placement& placement) const {
    if (placement.is_reduced()) {
      const auto bytes = geometry_.output_shape(0).count() * size_of(geometry_.output_dtypes[0]);
      return 2.0 * (call_.ranks - 1) * static_cast<double>(bytes);
    }
    double bytes = 0;
    for (int i = 0; i < std::ssize(call_.outputs); ++i) {
      const DType dtype = geometry_.output_dtypes[i];
      const Shape shape = geometry_.output_shape(i);
      bytes += moving(dtype, shape, placement.output(i), call_.outputs[i]);
      if (accumulates(call_.op, call_.options)) {
        bytes += moving(dtype, shape, call_.outputs[i], placement.output(i));
      }
    }
    return bytes;
  }

 private:
  [[nodiscard]] double moving(DType dtype, const Shape& shape, const Distribution& from,
                              const Distribution& to) const {
    return elements_moved(shape, from, to, call_.ranks) * static_cast<double>(size_of(dtype));
  }

  const WholeCall& call_;
  const Geometry& geometry_;
};

}  // namespace

bool accumulates(const Op& op, const Options& options) {
  return op.accumulates_with && scalar_option(options, *op.accumulates_with) != 0.0;
}

Distribution status_distribution(const WholeCall& call) {
  for (const Placement& split :
       operands_splits(call, split_axes(call.op, call.arguments, call.options))) {
    if (split.axis->batch_axis) return split.batch();
  }
  return Distribution::replicated();
}

Placement place(const WholeCall& call) {
  if (std::ranges::all_of(call.inputs, &Distribution::is_replicated) &&
      std::ranges::all_of(call.outputs, &Distribution::is_replicated)) {
    return {};
  }
  const std::vector<SplitAxis> axes = split_axes(call.op, call.arguments, call.options);
  std::vector<Placement> candidates = operands_splits(call, axes);
  // New outputs are split like the caller's statuses.
  if (call.options.status && call.outputs.empty() && !candidates.empty()) return candidates.front();

  const Cost cost(call);
  for (const Placement& candidate : candidates) {
    if (cost.of_inputs(candidate) > 0) continue;
    if (candidate.is_reduced() || cost.of_outputs(candidate) == 0) return candidate;
  }
  if (!candidates.empty() && candidates.front().axis->extent != 1) {
    std::erase_if(candidates, [](const Placement& p) { return p.axis->extent == 1; });
  }
  std::ranges::copy(new_splits(axes, call.ranks), std::back_inserter(candidates));
  candidates.emplace_back();
  std::vector<double> costs;
  costs.reserve(candidates.size());
  for (const Placement& p : candidates) costs.push_back(cost.of_inputs(p) + cost.of_outputs(p));
  return candidates[std::ranges::min_element(costs) - costs.begin()];
}

}  // namespace shoal
