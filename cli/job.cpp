#include "cli/job.hpp"

#include <array>

#include "distributed/agreement.hpp"
#include "shoal/gpu.hpp"
#include "src/fail.hpp"

namespace shoal::cli {
namespace {

constexpr std::string_view kOp = "device";

std::string counted(int count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

Job::Job(const Launch& launch, const Resources& resources)
    : launch_(launch),
      resources_(resources),
      options_{.threads = launch.threads(),
               .instruction_set = resources.instruction_set,
               .algorithm = resources.algorithm},
      host_(options_),
      comm_(connect(host_)) {}

Communicator Job::connect(Context& ctx) const {
  if (!launch_.has_mpi()) return Communicator(ctx);
  return {
      ctx, MPI_COMM_WORLD, {.timeout = std::chrono::duration<double>(resources_.timeout_seconds)}};
}

void Job::choose_device(std::string_view why_cpu) {
  std::array<std::int64_t, 2> uses{};
  const auto choose = [&] {
    const bool insists = resources_.device == DeviceKind::cuda;
    if (resources_.device == DeviceKind::cpu) return;
    const Gpus gpus = why_cpu.empty() ? find_gpus() : Gpus{{}, std::string(why_cpu)};
    if (insists && !why_cpu.empty()) fail(kOp, "--device is cuda, but {}", why_cpu);
    if (insists && gpus.found.empty()) {
      fail<SystemError>(kOp, "--device is cuda, but no GPU can be used: {}", gpus.why_none);
    }
    uses[gpus.found.empty() ? 0 : 1] = 1;
    if (gpus.found.empty()) {
      remark_ =
          fmt::format(" ({}{})", why_cpu.empty() ? "no GPU can be used: " : "", gpus.why_none);
      return;
    }
    const Gpu& gpu = gpus.for_local_rank(launch_.local_rank());
    options_.device = gpu.device;
    options_.own_stream = true;
    device_name_ = fmt::format("{} ({})", to_string(gpu.device), gpu.name);
  };
  agree(comm_, kOp, "choosing", choose, uses);
  if (uses[0] != 0 && uses[1] != 0) remark_ += "; only some ranks have a GPU";
}

void Job::choose_device_for(const Op& op) {
  const bool lacks_kernel =
      op.cuda.run == nullptr && resources_.device != DeviceKind::cpu && !find_gpus().found.empty();
  choose_device(lacks_kernel ? fmt::format("{} runs only on the CPU", op.name) : "");
}

std::string Job::description() const {
  return fmt::format("{} of {}, {}", counted(comm_.size(), "rank"),
                     counted(options_.threads, "thread"), where());
}

void Job::connect_devices() {
  agree(comm_, kOp, "starting", [&] { device_.emplace(options_); });
  comm_ = connect(*device_);
}

}  // namespace shoal::cli
