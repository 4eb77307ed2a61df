#include "distributed/mpi_transport.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <thread>
#include <utility>

#include "src/fail.hpp"

namespace shoal {
namespace {

/// A collective or a send, then a receive.
using Requests = std::array<MPI_Request, 2>;

bool mpi_is_running() {
  int initialized = 0;
  int finalized = 0;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  return initialized != 0 && finalized == 0;
}

int mpi_count(std::string_view op, std::size_t count) {
  if (count > INT_MAX) fail(op, "a message of {} items is too long for MPI", count);
  return static_cast<int>(count);
}

std::string error_text(int code) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  return text.data();
}

/// MPI can withdraw only a receive that has not begun, and may touch the memory of anything else
/// during any later call, the caller's included. So that memory is never freed.
void keep_forever(const std::shared_ptr<const void>& owner) {
  new std::shared_ptr<const void>(owner);
}

}  // namespace

template <class Start>
void MpiTransport::complete(std::string_view op, const std::shared_ptr<const void>& owner,
                            const Start& start) {
  // Spinning keeps latency low. Yielding after that lets ranks that share a core arrive.
  constexpr std::chrono::microseconds kSpin(200);
  // A longer gap means that the job was suspended, which is not the other ranks' lateness.
  constexpr std::chrono::seconds kLongestPoll(10);
  Requests requests{MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  int code = start(requests);
  auto polled = std::chrono::steady_clock::now();
  for (Seconds waited{}; code == MPI_SUCCESS && waited <= timeout_;) {
    int done = 0;
    code = MPI_Testall(std::ssize(requests), requests.data(), &done, MPI_STATUSES_IGNORE);
    if (code == MPI_SUCCESS && done != 0) return;
    const auto now = std::chrono::steady_clock::now();
    waited += std::min<Seconds>(now - std::exchange(polled, now), kLongestPoll);
    if (waited > kSpin) std::this_thread::yield();
  }
  if (MPI_Request& receive = requests.back(); receive != MPI_REQUEST_NULL) {
    MPI_Cancel(&receive);
    MPI_Request_free(&receive);
  }
  keep_forever(owner);
  const std::string cause =
      code == MPI_SUCCESS
          ? fmt::format("timed out after {:g} s waiting for other ranks", timeout_.count())
          : fmt::format("met an MPI error ({})", error_text(code));
  failure_ = fmt::format("{} {}", op, cause);
  fail<SystemError>(op, "rank {} {}; this Communicator is now unusable", rank_, cause);
}

MpiTransport::MpiTransport(MPI_Comm parent, Seconds timeout) : timeout_(timeout) {
  constexpr std::string_view kOp = "Communicator";
  if (!mpi_is_running()) fail(kOp, "must be made between MPI_Init and MPI_Finalize");
  if (parent == MPI_COMM_NULL) fail(kOp, "the MPI communicator is MPI_COMM_NULL");
  int is_inter = 0;
  MPI_Comm_test_inter(parent, &is_inter);
  if (is_inter != 0) fail(kOp, "the MPI communicator must not be an inter-communicator");
  MPI_Comm_rank(parent, &rank_);
  MPI_Comm_size(parent, &size_);
  const auto duplicate = std::make_shared<MPI_Comm>(MPI_COMM_NULL);
  complete(kOp, duplicate, [&](Requests& requests) {
    return MPI_Comm_idup(parent, duplicate.get(), requests.data());
  });
  comm_ = *duplicate;
  MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
}

MpiTransport::~MpiTransport() {
  if (comm_ != MPI_COMM_NULL && usable() && mpi_is_running()) MPI_Comm_free(&comm_);
}

void MpiTransport::check_usable(std::string_view op) const {
  if (!usable()) fail<SystemError>(op, "this Communicator is unusable since {}", failure_);
  if (comm_ != MPI_COMM_NULL && !mpi_is_running()) fail(op, "was called after MPI_Finalize");
}

std::byte* MpiTransport::stage(std::string_view op, std::span<const std::byte> bytes,
                               std::size_t size) {
  check_usable(op);
  scratch_->resize(std::max(size, scratch_->size()));
  std::ranges::copy(bytes, scratch_->begin());
  return scratch_->data();
}

void MpiTransport::max(std::string_view op, std::span<std::int64_t> values) {
  std::byte* const staged = stage(op, std::as_bytes(values), values.size_bytes());
  if (size_ == 1) return;
  complete(op, scratch_, [&](Requests& requests) {
    return MPI_Iallreduce(MPI_IN_PLACE, staged, mpi_count(op, values.size()), MPI_INT64_T, MPI_MAX,
                          comm_, requests.data());
  });
  std::memcpy(values.data(), staged, values.size_bytes());
}

std::string MpiTransport::broadcast(std::string_view op, std::string text, int root) {
  std::int64_t length = rank_ == root ? std::ssize(text) : 0;
  max(op, {&length, 1});
  if (size_ == 1) return text;
  text.resize(static_cast<std::size_t>(length));
  std::byte* const staged = stage(op, std::as_bytes(std::span(text)), text.size());
  complete(op, scratch_, [&](Requests& requests) {
    return MPI_Ibcast(staged, mpi_count(op, text.size()), MPI_BYTE, root, comm_, requests.data());
  });
  std::memcpy(text.data(), staged, text.size());
  return text;
}

void MpiTransport::all_gather(std::string_view op, std::span<const std::byte> own,
                              std::span<std::byte> all) {
  std::byte* const staged = stage(op, own, own.size() + all.size());
  std::byte* const gathered = size_ == 1 ? staged : staged + own.size();
  if (size_ > 1) {
    const int count = mpi_count(op, own.size());
    complete(op, scratch_, [&](Requests& requests) {
      return MPI_Iallgather(staged, count, MPI_BYTE, gathered, count, MPI_BYTE, comm_,
                            requests.data());
    });
  }
  std::memcpy(all.data(), gathered, all.size());
}

void MpiTransport::exchange(std::string_view op, Parcel<const std::byte> out, Parcel<std::byte> in,
                            const std::shared_ptr<const void>& owner) {
  check_usable(op);
  const int out_count = mpi_count(op, out.bytes.size());
  const int in_count = mpi_count(op, in.bytes.size());
  complete(op, owner, [&](Requests& requests) {
    auto& [send, receive] = requests;
    int code = MPI_SUCCESS;
    if (in_count > 0) {
      code = MPI_Irecv(in.bytes.data(), in_count, MPI_BYTE, in.peer, 0, comm_, &receive);
    }
    if (out_count > 0 && code == MPI_SUCCESS) {
      code = MPI_Isend(out.bytes.data(), out_count, MPI_BYTE, out.peer, 0, comm_, &send);
    }
    return code;
  });
}

}  // namespace shoal
