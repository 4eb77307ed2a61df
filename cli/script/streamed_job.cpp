#include <algorithm>
#include <map>
#include <memory>
#include <mutex>

#include "cli/script/runners.hpp"
#include "cli/staging.hpp"
#include "distributed/agreement.hpp"

namespace shoal::cli {
namespace {

/// The failures that a rank's threads have found, by action.
struct SharedFailures {
  std::vector<Failures> by_action;
  std::mutex mutex = {};
};

/// An action's operands, as the library takes them.
struct Operands {
  std::vector<ConstView> inputs;
  std::vector<View> outputs;
  Options options;

  template <class Input, class Result>
  Operands(const Action& action, const Input& input, const Result& result)
      : options(action.options) {
    for (const std::size_t number : action.inputs) inputs.push_back(input(number));
    for (const std::size_t number : action.results) outputs.push_back(result(number));
    // With a status array the call does not wait for the device.
    if (!action.op->reports_status) return;
    options.status = outputs.back();
    outputs.pop_back();
  }
};

Layout layout_of(const Operand& operand, const Box& slice) {
  return operand.header.layout(operand.box_for(slice).extents);
}

class JobSlot final : public SlicingSlot {
 public:
  JobSlot(const PlannedJob& planned, const Chunks& chunks, const OutputFiles& files,
          SharedFailures& failures)
      : SlicingSlot(chunks),
        planned_(planned),
        values_(planned.schedule.values),
        pipeline_(planned.pipeline),
        files_(files),
        failures_(failures),
        computed_(planned.schedule.actions.size()) {
    for (const Action& action : planned.schedule.actions) {
      for (const std::size_t number : action.loads) prepare_input(action, number);
      for (const std::size_t number : action.results) {
        results_.try_emplace(pipeline_.buffers[number], context(), values_[number].dtype,
                             pipeline_.operand(number).shape_for(chunks.slice));
      }
    }
  }

 private:
  void prepare_input(const Action& action, std::size_t number) {
    const Value& value = values_[number];
    if (!value.constant) {
      loaded_[number] = add_input(planned_.schedule.readers[value.reader.value()],
                                  pipeline_.operand(number), value.dtype);
    } else if (std::ranges::all_of(action.op->inputs, &OperandSpec::may_be_host_scalar)) {
      constants_.emplace(number, *value.constant);
    } else {
      copy(context(), *value.constant,
           constants_.try_emplace(number, context(), value.dtype, Shape{}).first->second);
    }
  }

  [[nodiscard]] const Staged& buffer(std::size_t number) const {
    return results_.at(pipeline_.buffers[number]);
  }

  [[nodiscard]] bool is_wanted_on_host(const Action& action, std::size_t number) const {
    return values_[number].goes_to_host() ||
           (action.op->reports_status && number == action.results.back());
  }

  void launch(const Box& slice) override {
    const auto result = [&](std::size_t number) {
      return buffer(number).on_device(layout_of(pipeline_.operand(number), slice));
    };
    const auto read = [&](std::size_t number) -> ConstView {
      if (values_[number].reader) return input(loaded_.at(number)).on_device(slice);
      return values_[number].constant ? constants_.at(number).const_view() : result(number);
    };
    for (std::size_t i = 0; const Action& action : planned_.schedule.actions) {
      // What is broadcast may still be there from the slice before.
      const Box box = pipeline_.operand(action.results[0]).box_for(slice);
      if (std::exchange(computed_[i++], box) == box) continue;
      const Operands call(action, read, result);
      if (action.overwrites) copy(context(), read(*action.overwrites), call.outputs[0]);
      planned_.script.at_line(action.line, [&] {
        shoal::apply(context(), *action.op, call.inputs, call.outputs, call.options);
      });
      for (const std::size_t number : action.results) {
        if (!is_wanted_on_host(action, number)) continue;
        buffer(number).download(context(), layout_of(pipeline_.operand(number), slice));
      }
    }
  }

  /// Many slices have the same part of a value that is broadcast, and this picks one of them.
  static bool is_first_with(const Operand& operand, const Box& slice) {
    for (int axis = 0; axis < operand.axes.size(); ++axis) {
      if (!operand.axes[axis] && slice.origin[axis] > 0) return false;
    }
    return true;
  }

  void write(const Box& slice, Findings& findings) override {
    for (std::size_t i = 0; i < planned_.schedule.actions.size(); ++i) {
      const Action& action = planned_.schedule.actions[i];
      for (const std::size_t number : action.results) {
        const Operand& operand = pipeline_.operand(number);
        if (!is_wanted_on_host(action, number) || !is_first_with(operand, slice)) continue;
        const Box box = operand.box_for(slice);
        const ConstView host = buffer(number).on_host(layout_of(operand, slice));
        planned_.deliver(values_[number], box, host, files_, narrowed_);
        if (!action.op->reports_status || number != action.results.back()) continue;
        const Failures found = failures_in(host, box, values_[number].shape);
        if (found.count() == 0) continue;
        findings.failures.merge(found);
        const std::scoped_lock lock(failures_.mutex);
        failures_.by_action[i].merge(found);
      }
    }
  }

  const PlannedJob& planned_;
  const std::vector<Value>& values_;
  const Pipeline& pipeline_;
  const OutputFiles& files_;
  SharedFailures& failures_;
  /// By value.
  std::map<std::size_t, std::size_t> loaded_;
  std::map<std::size_t, Tensor> constants_;
  /// By buffer.
  std::map<std::size_t, Staged> results_;
  /// By action: the part of its first output that it made last.
  std::vector<std::optional<Box>> computed_;
  std::vector<std::byte> narrowed_;
};

std::int64_t workspace_for(const PlannedJob& planned, const Context& ctx, const Shape& tile) {
  const auto model = [&](std::size_t number) {
    return View(nullptr, planned.schedule.values[number].dtype,
                layout_of(planned.pipeline.operand(number), whole_box(tile)));
  };
  std::size_t most = 0;
  for (const Action& action : planned.schedule.actions) {
    const Operands call(action, model, model);
    most = std::max(most, workspace_size(ctx, *action.op, call.inputs, call.outputs, call.options));
  }
  return static_cast<std::int64_t>(most);
}

}  // namespace

JobOutcome run_streamed(const Job& job, const Streaming& options, const PlannedJob& planned) {
  const std::vector<Action>& actions = planned.schedule.actions;
  SharedFailures failures{std::vector<Failures>(actions.size())};
  Work work = planned.work;
  work.passes.push_back(
      {planned.pipeline.workload, job.context_options(), [&](const OutputFiles& files) {
         return [&](const Chunks& chunks) {
           return std::make_unique<JobSlot>(planned, chunks, files, failures);
         };
       }});
  work.passes.back().workload.workspace = [&](const Context& ctx, const Shape& tile) {
    return workspace_for(planned, ctx, tile);
  };
  JobOutcome outcome{stream(job, options, work), failures.by_action};
  if (outcome.whole.findings.failures.count() == 0) return outcome;
  for (Failures& own : outcome.failures)
    own = agree_on_failures(job.comm(), work.name, false, [&] { return own; });
  return outcome;
}

}  // namespace shoal::cli
