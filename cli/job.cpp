#include "cli/job.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace shoal::cli {
namespace {

bool is_set(const char* variable) {
  return std::getenv(variable) != nullptr;  // NOLINT(concurrency-mt-unsafe): nothing sets any
}

/// Whether mpirun, srun or the like started this process.
bool is_launched() {
  // Every launcher speaks PMIx or PMI to its ranks, or sets one of these of its own.
  return std::ranges::any_of(std::array{"PMIX_RANK", "PMI_RANK", "PMI_PORT", "OMPI_COMM_WORLD_RANK",
                                        "MPIRUN_RANK", "ALPS_APP_PE", "PALS_RANKID"},
                             is_set);
}

Communicator join(Context& context) {
  if (!is_launched()) return Communicator(context);
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  return {context, MPI_COMM_WORLD};
}

int count_ranks_per_core() {
  cpu_set_t own;
  const bool known = sched_getaffinity(0, sizeof own, &own) == 0;
  const auto may_use = [&](int core) { return !known || CPU_ISSET(core, &own); };
  std::array<int, CPU_SETSIZE> users{};
  for (int core = 0; core < CPU_SETSIZE; ++core) users[core] = may_use(core) ? 1 : 0;
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Allreduce(MPI_IN_PLACE, users.data(), CPU_SETSIZE, MPI_INT, MPI_SUM, node);
  MPI_Comm_free(&node);
  int most = 1;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (may_use(core)) most = std::max(most, users[core]);
  }
  return most;
}

}  // namespace

Job::Job() : comm_(join(context_)) {
  if (comm_.size() > 1) ranks_per_core_ = count_ranks_per_core();
}

Job::~Job() {
  if (is_launched()) MPI_Finalize();
}

void Job::use(const Resources& resources) {
  // OpenMP's default is the number of cores that this rank may run on.
  const int openmp_threads = Context().threads();
  const int share =
      is_set("OMP_NUM_THREADS") ? openmp_threads : std::max(1, openmp_threads / ranks_per_core_);
  context_ =
      Context({.device = resources.device == DeviceKind::cuda ? Device::cuda() : Device::cpu(),
               .threads = resources.threads.value_or(share),
               .instruction_set = resources.instruction_set});
}

void Job::abort(int status) {
  if (is_launched()) MPI_Abort(MPI_COMM_WORLD, status);
  std::_Exit(status);
}

}  // namespace shoal::cli
