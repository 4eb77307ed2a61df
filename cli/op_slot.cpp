#include "cli/op_slot.hpp"

#include <memory>
#include <optional>

#include "cli/residual.hpp"
#include "src/fail.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {
namespace {

class OpSlot final : public InputSlot {
 public:
  OpSlot(const RunOp& command, const Problem& problem, const Chunks& chunks,
         const OutputFiles& files)
      : InputSlot(command, problem, chunks), files_(files), count_(command.outputs.size()) {
    for (std::size_t i = 0; i < count_ + (command.op->reports_status ? 1 : 0); ++i) {
      results_.emplace_back(context(),
                            i < count_ ? problem.geometry.output_dtypes[i] : DType::int32,
                            problem.output(i).shape_for(chunks.slice));
    }
  }

 private:
  [[nodiscard]] Layout layout_of(std::size_t result, const Box& slice) const {
    const Operand& operand = problem().output(result);
    return operand.header.layout(operand.box_for(slice).extents);
  }

  [[nodiscard]] View host_result(std::size_t result, const Box& slice) const {
    return results_[result].on_host(layout_of(result, slice));
  }

  void launch(const Box& slice) override {
    std::vector<View> outputs;
    outputs.reserve(count_);
    for (std::size_t i = 0; i < count_; ++i) {
      outputs.push_back(results_[i].on_device(layout_of(i, slice)));
    }
    if (command().accumulate) copy(context(), old_values().on_device(slice), outputs.front());
    // With a status array the call does not wait for the device.
    Options options = command().options;
    if (results_.size() > count_)
      options.status = results_.back().on_device(layout_of(count_, slice));
    shoal::apply(context(), *command().op, on_device(slice), outputs, options);
    for (std::size_t i = 0; i < results_.size(); ++i) {
      results_[i].download(context(), layout_of(i, slice));
    }
  }

  double residual_of(const Box& slice) override {
    Solution solution{*command().op, command().options, on_host(slice), {}};
    for (std::size_t i = 0; i < count_; ++i) solution.outputs.emplace_back(host_result(i, slice));
    if (results_.size() > count_) solution.options.status = host_result(count_, slice);
    if (command().accumulate) solution.old_values = old_values().on_host(slice);
    return worst_residual(solution);
  }

  void write(const Box& slice, Findings& findings) override {
    for (std::size_t i = 0; i < count_; ++i) {
      const View result = host_result(i, slice);
      narrow_in_place(command(), result, problem().outputs[i].array.header().type);
      files_.write(i, problem().output(i).box_for(slice), result.data());
    }
    if (results_.size() == count_) return;
    const View status = host_result(count_, slice);
    if (command().status)
      files_.write(count_, problem().output(count_).box_for(slice), status.data());
    findings.failures.merge(failures_in(status, slice, problem().numbering));
  }

  const OutputFiles& files_;
  /// Of the op's outputs.
  std::size_t count_;
  /// The outputs, then the status of an op that has one.
  std::vector<Staged> results_;
};

}  // namespace

InputSlot::InputSlot(const RunOp& command, const Problem& problem, const Chunks& chunks)
    : SlicingSlot(chunks), command_(command), problem_(problem) {
  for (std::size_t i = 0; i < problem.readers.size(); ++i) {
    add_input(problem.readers[i], problem.workload.operands[i], problem.types.inputs[i]);
  }
}

void InputSlot::check(const Box& slice, Tally& tally) {
  Stopwatch clock;
  if (const NumberTypes& types = problem_.types; types.is_exact_product) {
    check_exactness(command_, *types.stands_for, on_host(slice));
    tally.times.compute += clock.lap();
  }
  if (command_.checks) {
    tally.findings.merge({{}, residual_of(slice)});
    tally.times.check += clock.lap();
  }
}

std::vector<ConstView> InputSlot::on_host(const Box& slice) const {
  std::vector<ConstView> views;
  views.reserve(command_.inputs.size());
  for (std::size_t i = 0; i < command_.inputs.size(); ++i) views.push_back(input(i).on_host(slice));
  return views;
}

std::vector<ConstView> InputSlot::on_device(const Box& slice) const {
  std::vector<ConstView> views;
  views.reserve(command_.inputs.size());
  for (std::size_t i = 0; i < command_.inputs.size(); ++i) {
    views.push_back(input(i).on_device(slice));
  }
  return views;
}

MakeSlot op_slots(const RunOp& command, const Problem& problem, const OutputFiles& files) {
  return [&](const Chunks& chunks) {
    return std::make_unique<OpSlot>(command, problem, chunks, files);
  };
}

}  // namespace shoal::cli
