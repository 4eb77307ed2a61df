#include "cli/script/pipeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "shoal/split.hpp"

namespace shoal::cli {
namespace {

/// Groups the axes of a job's values: to cut one is to cut all of its group.
class AxisGroups {
 public:
  struct Group {
    std::size_t parent = 0;
    /// The line of a step that needs all of the axis at once.
    std::optional<int> barred_by = std::nullopt;
    /// Whether it has the rows or columns of a product.
    bool is_in_product = false;
  };

  explicit AxisGroups(const Schedule& schedule)
      : values_(schedule.values), groups_(values_.size() * kMaxRank) {
    for (std::size_t i = 0; i < groups_.size(); ++i) groups_[i].parent = i;
    for (const Action& action : schedule.actions)
      add(action, split_axes(*action.op, schedule.arguments_of(action), action.options));
    // Such as the rows and columns of A A^T, which cannot be cut apart.
    for (std::size_t value = 0; value < values_.size(); ++value) {
      for (int axis = 0; axis < rank_of(value); ++axis) {
        Group& group = of(value, axis);
        if (axis_in(value, group) != axis) group.barred_by = values_[value].line;
      }
    }
  }

  Group& of(std::size_t value, int axis) {
    std::size_t i = value * kMaxRank + static_cast<std::size_t>(axis);
    while (groups_[i].parent != i) i = groups_[i].parent = groups_[groups_[i].parent].parent;
    return groups_[i];
  }

  std::optional<int> axis_in(std::size_t value, const Group& group) {
    for (int axis = 0; axis < rank_of(value); ++axis) {
      if (&of(value, axis) == &group) return axis;
    }
    return std::nullopt;
  }

  /// Steps that share no value with `group`, but have a batch as long, can be cut along with it.
  void attach_unrelated_files(Group& group, std::int64_t extent) {
    for (std::size_t file = 0; file < values_.size(); ++file) {
      if (!values_[file].reader || rank_of(file) == 0 || values_[file].shape[0] != extent) continue;
      Group& other = of(file, 0);
      bool is_apart = !other.barred_by;
      for (std::size_t value = 0; is_apart && value < values_.size(); ++value)
        is_apart = !axis_in(value, group) || !axis_in(value, other);
      if (is_apart) join(group, other);
    }
  }

 private:
  [[nodiscard]] int rank_of(std::size_t value) const { return values_[value].shape.rank(); }

  static void join(Group& kept, Group& other) {
    if (!kept.barred_by) kept.barred_by = other.barred_by;
    kept.is_in_product |= other.is_in_product;
    other.parent = kept.parent;
  }

  void add(const Action& action, const std::vector<SplitAxis>& splits) {
    const std::size_t output = action.results[0];
    const auto add_operand = [&](std::size_t value, const auto& axis_under) {
      for (int axis = 0; axis < rank_of(value); ++axis) {
        const auto split = std::ranges::find(splits, axis, axis_under);
        if (split == splits.end() || split->is_reduced) {
          of(value, axis).barred_by = action.line;
          continue;
        }
        Group& group = of(output, split->outputs[0].value());
        group.is_in_product |= action.op->accumulates_with && !split->batch_axis;
        join(group, of(value, axis));
      }
    };
    for (int i = 0; i < std::ssize(action.inputs); ++i)
      add_operand(action.inputs[i], [i](const SplitAxis& split) { return split.inputs[i]; });
    for (int i = 0; i < std::ssize(action.results); ++i) {
      add_operand(action.results[i], [i](const SplitAxis& split) {
        return i < split.outputs.size() ? split.outputs[i] : split.batch_axis;
      });
    }
    for (int axis = 0; action.overwrites && axis < rank_of(output); ++axis)
      join(of(output, axis), of(*action.overwrites, axis));
  }

  const std::vector<Value>& values_;
  std::vector<Group> groups_;
};

/// Gives each value a buffer. Those that every chunk makes anew, and only steps read, take turns.
void assign_buffers(const Schedule& schedule, const std::vector<Operand>& operands,
                    Pipeline& pipeline) {
  std::vector<Operand>& buffers = pipeline.workload.operands;
  pipeline.buffers.resize(operands.size());
  std::vector<bool> takes_turns(operands.size());
  std::vector<std::size_t> idle;
  const auto assign = [&](std::size_t number) {
    const Operand& own = operands[number];
    const auto earlier = std::ranges::find_if(idle, [&](std::size_t other) {
      const Operand& buffer = operands[other];
      return schedule.values[other].dtype == schedule.values[number].dtype &&
             buffer.axes == own.axes && buffer.header.shape == own.header.shape &&
             buffer.header.fortran_order == own.header.fortran_order;
    });
    if (takes_turns[number] && earlier != idle.end()) {
      pipeline.buffers[number] = pipeline.buffers[*earlier];
      idle.erase(earlier);
    } else {
      pipeline.buffers[number] = buffers.size();
      buffers.push_back(own);
    }
  };
  for (const Action& action : schedule.actions) {
    std::ranges::for_each(action.loads, assign);
    for (std::size_t i = 0; const std::size_t number : action.results) {
      takes_turns[number] = i++ < action.op->outputs.size() &&
                            !schedule.values[number].goes_to_host() &&
                            std::ranges::count(operands[number].axes, std::optional<int>()) == 0;
      assign(number);
    }
    std::ranges::copy_if(action.frees, std::back_inserter(idle),
                         [&](std::size_t number) { return takes_turns[number]; });
  }
}

std::string drawback_of(const Schedule& schedule, const Pipeline& pipeline, int ranks) {
  // A result that lacks the first axis is made again by each thread, and perhaps for each chunk.
  constexpr double kMostRepeatedBytes = 256 << 10;
  // With more, even the largest chunks would have only a few KiB for each system call.
  constexpr std::int64_t kMostRuns = 32 << 10;
  const Workload& workload = pipeline.workload;
  if (Tiling(whole_box(workload.space), workload.seed).count() < ranks)
    return "it has fewer chunks than there are ranks";
  for (std::size_t number = 0; number < schedule.values.size(); ++number) {
    const Value& value = schedule.values[number];
    if (!value.distribution || value.shape.count() == 0) continue;
    const Operand& operand = pipeline.operand(number);
    if (!value.reader && !operand.axes[0] && value.bytes_of(value.shape) > kMostRepeatedBytes)
      return fmt::format("its chunks would each repeat the step at line {}", value.line);
    const Shape least = operand.shape_for(workload.seed);
    const std::int64_t run = npy::run_bytes(operand.header, least) / operand.header.type.bytes;
    if ((value.reader || !value.saved_as.empty()) && least.count() / run > kMostRuns)
      return fmt::format("a chunk of '{}' would be scattered over its file", value.name);
  }
  return "";
}

}  // namespace

Pipeline plan_pipeline(const Schedule& schedule, int ranks) {
  const std::vector<Value>& values = schedule.values;
  Pipeline pipeline;
  const auto bytes = [](const Value& value) {
    return value.distribution ? value.bytes_of(value.shape) : -1;
  };
  pipeline.drawback = "it has no batch";
  // A step may leave an output empty, as qr does q, but an empty file leaves nothing to cut.
  if (std::ranges::any_of(values,
                          [&](const Value& value) { return value.reader && bytes(value) == 0; }))
    return pipeline;

  // The axes are those of the largest value.
  const std::size_t largest = std::ranges::max_element(values, {}, bytes) - values.begin();
  const Shape& shape = values[largest].shape;
  AxisGroups groups(schedule);
  std::vector<AxisGroups::Group*> cut;
  Workload& workload = pipeline.workload;
  std::int64_t longest_barred = 1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    AxisGroups::Group& group = groups.of(largest, axis);
    if (group.barred_by && shape[axis] > longest_barred) {
      longest_barred = shape[axis];
      pipeline.drawback = fmt::format("the step at line {} needs all of an axis of extent {}",
                                      *group.barred_by, shape[axis]);
    }
    if (group.barred_by || shape[axis] == 1) continue;
    if (cut.empty()) groups.attach_unrelated_files(group, shape[axis]);
    cut.push_back(&group);
    workload.space.push_back(shape[axis]);
    workload.rules.push_back(group.is_in_product ? AxisRule::whole : AxisRule::free);
    workload.seed.push_back(group.is_in_product ? shape[axis] : 1);
  }
  if (!pipeline.exists()) return pipeline;

  std::vector<Operand> operands;
  for (std::size_t number = 0; number < values.size(); ++number) {
    const Value& value = values[number];
    Operand& operand = operands.emplace_back(
        Operand{value.reader ? schedule.readers[*value.reader].header() : value.header(),
                {},
                static_cast<std::int64_t>(size_of(value.dtype))});
    if (operand.header.type != npy::scalar_type_of(value.dtype))
      operand.held_bytes += operand.header.type.bytes;
    for (const AxisGroups::Group* group : cut)
      operand.axes.push_back(groups.axis_in(number, *group));
  }
  assign_buffers(schedule, operands, pipeline);
  Shape least = workload.space;
  std::ranges::fill(least, 1);
  for (const Operand& buffer : workload.operands) {
    pipeline.least_bytes += static_cast<double>(buffer.shape_for(least).count()) *
                            static_cast<double>(buffer.held_bytes);
  }
  pipeline.drawback = drawback_of(schedule, pipeline, ranks);
  return pipeline;
}

}  // namespace shoal::cli
