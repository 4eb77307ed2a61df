#pragma once

// An op on sharded random operands, for `bench` and `selftest`.

#include <cstdint>
#include <span>
#include <vector>

#include "shoal/distributed/sharded.hpp"
#include "shoal/op.hpp"

namespace shoal::cli {

struct TrialSpec {
  const Op* op = nullptr;
  DType dtype = DType::float64;
  /// As for example_of().
  std::int64_t count = 1;
  std::int64_t size = 1;
  /// Of the matrices that must be invertible.
  double condition = 100;
  std::uint64_t seed = 0;
  /// Whether the first axis is the contiguous one, as in a Kokkos view on a GPU.
  bool is_interleaved = false;
};

/// The inputs are split along the op's first axis that can be. All of it is collective.
class Trial {
 public:
  Trial(const Communicator& comm, const TrialSpec& spec);

  /// Runs the op, and waits for it.
  void run();

  /// Of the last run.
  [[nodiscard]] const Failures& failures() const { return failures_; }
  [[nodiscard]] double worst_residual() const;
  /// Of all operands.
  [[nodiscard]] double bytes() const;

 private:
  Communicator comm_;
  const Op& op_;
  Options options_;
  /// This rank's parts of the inputs, on the host.
  std::vector<Tensor> originals_;
  std::vector<Sharded> inputs_;
  std::vector<Sharded> outputs_;
  Failures failures_;
};

/// Random host inputs of these dtypes and shapes that suit the op. Each row of an input depends on
/// the seed and on its number, which for input i starts at first_rows[i].
std::vector<Tensor> random_inputs(Context& host, const TrialSpec& spec,
                                  std::span<const Argument> arguments,
                                  std::span<const std::int64_t> first_rows);

/// Those of example_of().
std::vector<Argument> example_arguments(const TrialSpec& spec, const Example& example);

/// A packed row-major copy on the host, complete on return.
Tensor to_host(Context& ctx, const ConstView& array);

}  // namespace shoal::cli
