#include "distributed/mpi_group.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <thread>
#include <utility>

#include "src/fail.hpp"

namespace shoal {
namespace {

bool mpi_is_running() {
  int initialized = 0;
  int finalized = 0;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  return initialized != 0 && finalized == 0;
}

}  // namespace

int mpi_count(std::string_view op, std::size_t count) {
  if (count > INT_MAX) fail(op, "a message of {} items is too long for MPI", count);
  return static_cast<int>(count);
}

MpiRequests::~MpiRequests() {
  if (requests_.empty()) return;
  for (MPI_Request& receive : std::span(requests_).first(receives_)) {
    if (receive == MPI_REQUEST_NULL) continue;
    MPI_Cancel(&receive);
    MPI_Request_free(&receive);
  }
  new (std::nothrow) std::shared_ptr<const void>(owner_);
}

MpiGroup::MpiGroup(MPI_Comm parent, Seconds timeout) : timeout_(timeout) {
  constexpr std::string_view kOp = "Communicator";
  if (!mpi_is_running()) fail(kOp, "must be made between MPI_Init and MPI_Finalize");
  if (parent == MPI_COMM_NULL) fail(kOp, "the MPI communicator is MPI_COMM_NULL");
  int is_inter = 0;
  MPI_Comm_test_inter(parent, &is_inter);
  if (is_inter != 0) fail(kOp, "the MPI communicator must not be an inter-communicator");
  MPI_Comm_rank(parent, &rank_);
  MPI_Comm_size(parent, &size_);
  const auto duplicate = std::make_shared<MPI_Comm>(MPI_COMM_NULL);
  MpiRequests requests(duplicate);
  check(kOp, MPI_Comm_idup(parent, duplicate.get(), requests.add()));
  wait(kOp, requests);
  comm_ = *duplicate;
  MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
  roll_call_.emplace(comm_, timeout);
}

MpiGroup::~MpiGroup() {
  if (comm_ != MPI_COMM_NULL && usable() && mpi_is_running()) MPI_Comm_free(&comm_);
}

void MpiGroup::check_usable(std::string_view op) const {
  if (!usable()) fail<SystemError>(op, "this Communicator is unusable since {}", failure_);
  if (comm_ != MPI_COMM_NULL && !mpi_is_running()) fail(op, "was called after MPI_Finalize");
}

void MpiGroup::end_with(std::string_view op, const Verdict& verdict) {
  failure_ = fmt::format("{} {}", op, verdict.cause);
  reporter_ = verdict.reporter;
  fail<SystemError>(op, "{}; this Communicator is now unusable", verdict.cause);
}

void MpiGroup::give_up(std::string_view op, std::string_view cause) {
  const Verdict own{fmt::format("failed on rank {}: {}", rank_, cause), rank_};
  if (!roll_call_) end_with(op, own);
  // This fault may only be the echo of another rank's.
  if (const std::optional<Verdict> earlier = roll_call_->listen()) end_with(op, *earlier);
  roll_call_->announce(own);
  end_with(op, own);
}

void MpiGroup::check(std::string_view op, int code) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  give_up(op, text.data());
}

void MpiGroup::wait(std::string_view op, const std::function<bool()>& is_done) {
  // Spinning keeps latency low. Yielding after that lets ranks that share a core arrive.
  constexpr std::chrono::microseconds kSpin(200);
  constexpr std::chrono::milliseconds kListenEvery(1);
  // A longer gap means that the job was suspended, which is not the other ranks' lateness.
  constexpr std::chrono::seconds kLongestPoll(10);
  auto polled = std::chrono::steady_clock::now();
  for (Seconds waited{}; waited <= timeout_;) {
    const bool done = is_done();
    const auto now = std::chrono::steady_clock::now();
    // Also when done: a late rank must learn that the others have stopped waiting for it.
    if (roll_call_ && now - last_listened_ > kListenEvery) {
      last_listened_ = now;
      if (const std::optional<Verdict> verdict = roll_call_->listen()) end_with(op, *verdict);
    }
    if (done) return;
    waited += std::min<Seconds>(now - std::exchange(polled, now), kLongestPoll);
    if (waited > kSpin) std::this_thread::yield();
  }
  end_with(op, roll_call_ ? roll_call_->call()
                          : Verdict{timed_out(timeout_, "waiting for other ranks"), rank_});
}

void MpiGroup::wait(std::string_view op, MpiRequests& requests) {
  std::vector<MPI_Request>& pending = requests.requests_;
  wait(op, [&] {
    int done = 0;
    check(op,
          MPI_Testall(mpi_count(op, pending.size()), pending.data(), &done, MPI_STATUSES_IGNORE));
    if (done == 0) return false;
    pending.clear();
    requests.receives_ = 0;
    return true;
  });
}

std::byte* MpiGroup::stage(std::string_view op, std::span<const std::byte> bytes,
                           std::size_t size) {
  check_usable(op);
  scratch_->resize(std::max(size, scratch_->size()));
  std::ranges::copy(bytes, scratch_->begin());
  return scratch_->data();
}

// Every call pays for two of these, and Open MPI's MPI_Iallreduce takes several times as long. A
// maximum may count a rank twice, so doubling the distance works for any number of ranks.
void MpiGroup::max(std::string_view op, std::span<std::int64_t> values) {
  if (size_ == 1) return check_usable(op);
  const int count = mpi_count(op, values.size());
  auto* const own =
      reinterpret_cast<std::int64_t*>(stage(op, std::as_bytes(values), 2 * values.size_bytes()));
  std::int64_t* const other = own + count;
  MpiRequests requests(scratch_);
  for (std::int64_t hops = 1; hops < size_; hops *= 2) {
    const auto behind = static_cast<int>((rank_ - hops + size_) % size_);
    const auto ahead = static_cast<int>((rank_ + hops) % size_);
    check(op, MPI_Irecv(other, count, MPI_INT64_T, behind, kAgreementTag, comm_,
                        requests.add_receive()));
    check(op, MPI_Isend(own, count, MPI_INT64_T, ahead, kAgreementTag, comm_, requests.add()));
    wait(op, requests);
    std::transform(own, other, other, own, std::ranges::max);
  }
  std::copy(own, other, values.begin());
}

std::string MpiGroup::broadcast(std::string_view op, std::string text, int root) {
  std::int64_t length = rank_ == root ? std::ssize(text) : 0;
  max(op, {&length, 1});
  if (size_ == 1) return text;
  text.resize(static_cast<std::size_t>(length));
  std::byte* const staged = stage(op, std::as_bytes(std::span(text)), text.size());
  MpiRequests requests(scratch_);
  check(op, MPI_Ibcast(staged, mpi_count(op, text.size()), MPI_BYTE, root, comm_, requests.add()));
  wait(op, requests);
  std::memcpy(text.data(), staged, text.size());
  return text;
}

void MpiGroup::all_gather(std::string_view op, std::span<const std::byte> own,
                          std::span<std::byte> all) {
  std::byte* const staged = stage(op, own, own.size() + all.size());
  std::byte* const gathered = size_ == 1 ? staged : staged + own.size();
  if (size_ > 1) {
    const int count = mpi_count(op, own.size());
    MpiRequests requests(scratch_);
    check(op, MPI_Iallgather(staged, count, MPI_BYTE, gathered, count, MPI_BYTE, comm_,
                             requests.add()));
    wait(op, requests);
  }
  std::memcpy(all.data(), gathered, all.size());
}

}  // namespace shoal
