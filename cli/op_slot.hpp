#pragma once

#include <vector>

#include "cli/lanes.hpp"
#include "cli/problem.hpp"
#include "cli/staging.hpp"

namespace shoal::cli {

/// Reads a chunk's inputs, and takes them through a device a slice at a time.
class InputSlot : public Slot {
 public:
  InputSlot(const RunOp& command, const Problem& problem, const Chunks& chunks);

  void start(const Box& chunk, Tally& tally) final;
  void finish(Tally& tally) final;

 protected:
  /// Queues the work on a slice, and the copy of its results to the host.
  virtual void launch(const Box& slice) = 0;
  /// These come after the wait for it.
  virtual double residual_of(const Box& slice) = 0;
  virtual void write(const Box& slice, Findings& findings) = 0;

  [[nodiscard]] Context& context() { return ctx_; }
  [[nodiscard]] const RunOp& command() const { return command_; }
  [[nodiscard]] const Problem& problem() const { return problem_; }
  /// The op's inputs.
  [[nodiscard]] std::vector<ConstView> on_host(const Box& slice) const;
  [[nodiscard]] std::vector<ConstView> on_device(const Box& slice) const;
  /// Of an op that accumulates.
  [[nodiscard]] const LoadedInput& old_values() const { return inputs_.back(); }

 private:
  const RunOp& command_;
  const Problem& problem_;
  Context ctx_;
  Shape slice_;
  std::vector<LoadedInput> inputs_;
  Box chunk_;
};

/// For chunks that each give a finished part of the outputs.
MakeSlot op_slots(const RunOp& command, const Problem& problem, const OutputFiles& files);

}  // namespace shoal::cli
