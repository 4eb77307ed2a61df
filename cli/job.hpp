#pragma once

#include <string>
#include <string_view>

#include "cli/launch.hpp"
#include "cli/request.hpp"
#include "shoal/distributed/communicator.hpp"

namespace shoal::cli {

/// The ranks of a run, and what this one computes on.
class Job {
 public:
  /// Collective.
  Job(const Launch& launch, const Resources& resources);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// For keeping in step. Its context is on the CPU.
  [[nodiscard]] const Communicator& comm() const { return comm_; }

  /// Follows --device. `why_cpu` says why the work cannot run on a GPU, if it cannot. Collective.
  void choose_device(std::string_view why_cpu = {});
  void choose_device_for(const Op& op);

  // The rest comes after that.
  [[nodiscard]] const ContextOptions& context_options() const { return options_; }
  /// "cpu" or "cuda:0 (NVIDIA H100)".
  [[nodiscard]] const std::string& device_name() const { return device_name_; }
  /// The same, with the reason if `auto` could not use a GPU.
  [[nodiscard]] std::string where() const { return device_name_ + remark_; }
  /// "2 ranks of 8 threads, " and where().
  [[nodiscard]] std::string description() const;

  /// Moves comm() to the chosen device, for commands whose ranks exchange tensors. Collective.
  void connect_devices();

 private:
  [[nodiscard]] Communicator connect(Context& ctx) const;

  const Launch& launch_;
  Resources resources_;
  ContextOptions options_;
  std::string device_name_ = "cpu";
  std::string remark_;
  Context host_;
  std::optional<Context> device_;
  Communicator comm_;
};

}  // namespace shoal::cli
