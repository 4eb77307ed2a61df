#include "cli/launch.hpp"

#include <fmt/format.h>
#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstdlib>
#include <future>
#include <initializer_list>
#include <thread>

#include "cli/commands.hpp"
#include "cli/report.hpp"
#include "cli/signals.hpp"

namespace shoal::cli {
namespace {

using Seconds = std::chrono::duration<double>;

/// The number in the first of these variables that is set.
std::optional<int> setting(std::initializer_list<const char*> variables) {
  for (const char* const variable : variables) {
    if (const char* const text = std::getenv(variable)) return std::atoi(text);
  }
  return std::nullopt;
}

/// Every launcher that can start MPI speaks PMIx or PMI to its ranks, or sets a variable of its
/// own.
std::optional<int> launched_rank() {
  return setting({"PMIX_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK", "MPIRUN_RANK", "ALPS_APP_PE",
                  "PALS_RANKID", "PMI_ID", "PMI_PORT"});
}

/// mpirun comes before srun, since it may have used srun to reach the node.
int announced_size() {
  return setting({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}).value_or(1);
}

/// A launcher takes a second or two to end a job. Ranks speak in waves of doubling size, so the
/// lowest that is present is seldom joined by many.
void wait_for_lower_ranks(int rank) {
  constexpr Seconds kPerWave(3);
  std::this_thread::sleep_for(kPerWave * std::bit_width(static_cast<unsigned>(std::max(rank, 0))));
}

[[noreturn]] void refuse_separate_copies() {
  const int rank = launched_rank().value_or(setting({"SLURM_PROCID"}).value_or(0));
  if (rank == 0) {
    print_note(fmt::format(
        "this is one of {} tasks, but MPI does not connect them, so each would do all the work. "
        "Start them with this MPI's own mpirun, or give srun an --mpi from 'srun --mpi=list', such "
        "as pmix; if they are meant to run separately, add --alone",
        announced_size()));
  } else {
    wait_for_lower_ranks(1);
  }
  std::_Exit(static_cast<int>(Exit::bad_input));
}

/// Runs MPI calls that have no deadline of their own, and ends the program if they outlast it.
template <class Calls>
void under_deadline(double seconds, std::string_view what, const Calls& calls) {
  std::promise<void> done;
  const int rank = launched_rank().value_or(0);
  const std::jthread watchdog([&, finished = done.get_future()] {
    if (finished.wait_for(Seconds(seconds)) == std::future_status::ready) return;
    wait_for_lower_ranks(rank);
    if (finished.wait_for(Seconds(0)) == std::future_status::ready) return;
    print_note(fmt::format("rank {} timed out after {:g} s waiting for other ranks to {}", rank,
                           seconds, what));
    std::_Exit(static_cast<int>(Exit::machine_failed));
  });
  calls();
  done.set_value();
}

std::array<int, CPU_SETSIZE> usable_cores() {
  cpu_set_t own;
  const bool known = sched_getaffinity(0, sizeof own, &own) == 0;
  std::array<int, CPU_SETSIZE> usable{};
  for (int core = 0; core < CPU_SETSIZE; ++core) usable[core] = !known || CPU_ISSET(core, &own);
  return usable;
}

}  // namespace

Launch::Launch(const Resources& resources)
    // OpenMP's default is the number of cores that this process may run on.
    : timeout_seconds_(resources.timeout_seconds), threads_(omp_get_max_threads()) {
  int size = 1;
  has_mpi_ = !resources.is_alone && launched_rank();
  if (has_mpi_) {
    under_deadline(timeout_seconds_, "start", [&] {
      int provided = 0;
      MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
      MPI_Comm_size(MPI_COMM_WORLD, &size);
      share_cores();
    });
  } else {
    share_cores();
  }
  if (!resources.is_alone && size == 1 && announced_size() > 1) refuse_separate_copies();
  threads_ = resources.threads.value_or(threads_);
}

void Launch::share_cores() {
  const std::array<int, CPU_SETSIZE> usable = usable_cores();
  std::array<int, CPU_SETSIZE> users = usable;
  int neighbours = 1;
  if (has_mpi_) {
    MPI_Comm node = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &local_rank_);
    MPI_Comm_size(node, &neighbours);
    MPI_Allreduce(MPI_IN_PLACE, users.data(), CPU_SETSIZE, MPI_INT, MPI_SUM, node);
    MPI_Comm_free(&node);
  } else {
    local_rank_ = std::max(setting({"OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"}).value_or(0), 0);
  }
  if (setting({"OMP_NUM_THREADS"})) return;
  int most_users = 1;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    most_users = std::max(most_users, usable[core] * users[core]);
  }
  threads_ /= most_users;
  // A Slurm that does not bind its tasks lets them see cores that belong to other jobs.
  if (const auto allocated = setting({"SLURM_CPUS_ON_NODE"})) {
    threads_ = std::min(threads_, *allocated / neighbours);
  }
  threads_ = std::max(threads_, 1);
}

Launch::~Launch() {
  if (has_mpi_) under_deadline(timeout_seconds_, "finish", MPI_Finalize);
}

int Launch::rank() { return launched_rank().value_or(0); }

void Launch::abort(std::string_view message, int turn) {
  end_on_stop_requests();
  if (announced_size() > 1) wait_for_lower_ranks(turn);
  print_note(message);
  int has_mpi = 0;
  MPI_Initialized(&has_mpi);
  if (has_mpi != 0) MPI_Abort(MPI_COMM_WORLD, static_cast<int>(Exit::machine_failed));
  std::_Exit(static_cast<int>(Exit::machine_failed));
}

}  // namespace shoal::cli
