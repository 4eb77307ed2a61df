#pragma once

#include <vector>

#include "cli/lanes.hpp"
#include "cli/problem.hpp"
#include "cli/staging.hpp"

namespace shoal::cli {

/// For a command's inputs, and its --check.
class InputSlot : public SlicingSlot {
 public:
  InputSlot(const RunOp& command, const Problem& problem, const Chunks& chunks);

 protected:
  virtual double residual_of(const Box& slice) = 0;

  [[nodiscard]] const RunOp& command() const { return command_; }
  [[nodiscard]] const Problem& problem() const { return problem_; }
  /// The op's inputs.
  [[nodiscard]] std::vector<ConstView> on_host(const Box& slice) const;
  [[nodiscard]] std::vector<ConstView> on_device(const Box& slice) const;
  /// Of an op that accumulates.
  [[nodiscard]] const LoadedInput& old_values() const { return input(command_.inputs.size()); }

 private:
  void check(const Box& slice, Tally& tally) final;

  const RunOp& command_;
  const Problem& problem_;
};

/// For chunks that each give a finished part of the outputs.
MakeSlot op_slots(const RunOp& command, const Problem& problem, const OutputFiles& files);

}  // namespace shoal::cli
