// Checks every op, on the machine and the ranks that it is started on.

#include "cli/selftest.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "cli/commands.hpp"
#include "cli/report.hpp"
#include "cli/residual.hpp"
#include "cli/trial.hpp"
#include "distributed/agreement.hpp"
#include "shoal/catalogue.hpp"
#include "src/fail.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {
namespace {

constexpr std::string_view kOp = "selftest";

/// One for each family of matrix kernels, on CPUs and GPUs, and one that goes to BLAS and LAPACK.
constexpr std::array<Index, 6> kSizes{3, 7, 22, 54, 130, 260};

/// LU and Cholesky go to LAPACK later.
std::vector<Index> sizes_for(const Op& op) {
  std::vector<Index> sizes(kSizes.begin(), kSizes.end());
  if (op.name == "solve_vector" || op.name == "cholesky") sizes.push_back(520);
  return sizes;
}

struct Variant {
  std::string_view name;
  ContextOptions options;
};

/// The sets of kernels that this rank's device has.
std::vector<Variant> variants_of(const ContextOptions& chosen) {
  std::vector<Variant> variants;
  if (chosen.device.kind == DeviceKind::cpu) {
    for (const InstructionSet set : supported_instruction_sets()) {
      if (chosen.instruction_set.value_or(set) != set) continue;
      variants.push_back({name_of(set), chosen});
      variants.back().options.instruction_set = set;
    }
    return variants;
  }
  for (const Algorithm algorithm : {Algorithm::automatic, Algorithm::vendor, Algorithm::native}) {
    if (chosen.algorithm != Algorithm::automatic && chosen.algorithm != algorithm) continue;
    variants.push_back({name_of(algorithm), chosen});
    variants.back().options.algorithm = algorithm;
  }
  return variants;
}

/// Enough to fill SIMD registers and warps and leave some over, but few if they are large.
Index count_for(const Op& op, Index size) {
  constexpr Index kElements = 8192;
  return std::clamp<Index>(kElements / example_of(op, 1, size).inputs[0].count(), 1, 67);
}

double checked_residual(const Communicator& comm, const TrialSpec& spec, std::string_view variant) {
  Trial trial(comm, spec);
  trial.run();
  const double residual = trial.worst_residual();
  if (trial.failures().count() == 0 && residual < kResidualLimit) return residual;
  fail<Error>(kOp, "{}, size {}, {}, {}: the scaled residual is {:.3g}, and {}",
              name_of(spec.dtype), spec.size, spec.is_interleaved ? "interleaved" : "row-major",
              variant, residual, to_string(trial.failures(), spec.count));
}

/// A matrix that is not finite must be reported, and must spoil no other.
void check_status(Context& ctx, const Op& op, DType dtype) {
  constexpr Index kCount = 5;
  constexpr Index kBad = 3;
  const Example example = example_of(op, kCount, kSizes.front());
  Context host;
  const TrialSpec spec{&op, dtype};
  std::vector<Tensor> inputs = random_inputs(host, spec, example_arguments(spec, example),
                                             std::array<Index, kMaxOperands>{});
  with_floating_type(
      dtype, [&]<class T>(T) { inputs[0].data_as<T>()[kBad * inputs[0].strides()[0]] = NAN; });
  for (Tensor& input : inputs) {
    const Tensor original = std::exchange(input, Tensor(ctx, input.dtype(), input.shape()));
    copy(ctx, original, input);
  }
  const std::vector<ConstView> views(inputs.begin(), inputs.end());
  const std::vector<Tensor> outputs = allocate_outputs(ctx, op, views, example.options);
  const Failures failures =
      try_apply(ctx, op, views, std::vector<View>(outputs.begin(), outputs.end()), example.options);
  if (failures.count() != 1 || failures.first()[0] != Failure{kBad, Status::non_finite}) {
    fail<Error>(kOp, "{}: matrix {} holds NaN, but {}", name_of(dtype), kBad,
                to_string(failures, kCount));
  }
}

/// Each rank tries every set of its own kernels alone, and then all run the op together.
std::string check_op(const Job& job, const Op& op, Index largest) {
  const Communicator& comm = job.comm();
  double worst = 0;
  int cases = 0;
  agree(comm, kOp, op.name, [&] {
    ContextOptions chosen = job.context_options();
    if (op.cuda.run == nullptr) chosen = {.threads = chosen.threads};
    for (const Variant& variant : variants_of(chosen)) {
      Context ctx(variant.options);
      const Communicator alone(ctx);
      for (const DType dtype : op.dtypes) {
        for (const Index size : sizes_for(op)) {
          if (size > std::max(largest, kSizes.front())) continue;
          for (const bool is_interleaved : {false, true}) {
            const TrialSpec spec{&op, dtype, count_for(op, size), size, 10, 0, is_interleaved};
            if (is_interleaved && spec.count == 1) continue;
            worst = std::max(worst, checked_residual(alone, spec, variant.name));
            ++cases;
          }
        }
        if (op.reports_status) check_status(ctx, op, dtype);
      }
    }
  });
  std::int64_t lacks_kernel = op.cuda.run == nullptr && comm.context().device() != Device::cpu();
  agree(comm, kOp, "sharding", [] {}, {&lacks_kernel, 1});
  if (lacks_kernel == 0) {
    const TrialSpec spec{&op, op.dtypes.back(), 3 * comm.size() + 1, kSizes[1]};
    worst = std::max(worst, checked_residual(comm, spec, "sharded"));
    ++cases;
  }
  return fmt::format("{} cases{}, worst scaled residual {:.2g}", cases,
                     lacks_kernel == 0 ? "" : " on the CPU only",
                     std::ranges::max(from_every_rank(comm, kOp, worst)));
}

}  // namespace

Exit run(Job& job, const Selftest& command) {
  job.choose_device();
  job.connect_devices();
  const Communicator& comm = job.comm();
  std::vector<std::string_view> variants;
  for (const Variant& variant : variants_of(job.context_options()))
    variants.push_back(variant.name);
  print(comm, fmt::format("on: {}\nkernels: {}\ntransport: {}\n", printable(job.description()),
                          fmt::join(variants, ", "), name_of(comm.transport())));

  std::vector<Check> checks = collective_checks(comm);
  for (const Op* op : catalogue()) {
    checks.push_back(
        {std::string(op->name), [&, op] { return check_op(job, *op, command.largest); }});
  }
  int failed = 0;
  for (const Check& check : checks) {
    std::string verdict;
    try {
      verdict = "ok: " + check.run();
    } catch (const Error& error) {
      if (!comm.usable()) throw;
      verdict = "FAILED: " + printable(error.what());
      ++failed;
    }
    print(comm, fmt::format("{:<18} {}\n", check.name, verdict));
  }
  print(comm, fmt::format("{} of {} checks passed on {}\n", std::ssize(checks) - failed,
                          checks.size(), printable(job.device_name())));
  return failed == 0 ? Exit::done : Exit::machine_failed;
}

}  // namespace shoal::cli
