#include "distributed/roll_call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <thread>
#include <vector>

namespace shoal {
namespace {

enum class Kind : std::uint8_t { who_waits, waiting, verdict };

std::string describe_absence(const std::vector<bool>& present) {
  constexpr std::size_t kListed = 8;
  std::vector<std::size_t> absent;
  for (std::size_t rank = 0; rank < present.size(); ++rank) {
    if (!present[rank]) absent.push_back(rank);
  }
  if (absent.empty()) return "with every rank waiting, so the network may have failed";
  const std::size_t count = absent.size();
  absent.resize(std::min(count, kListed));
  return fmt::format("waiting for rank{} {}{}", count == 1 ? "" : "s", fmt::join(absent, ", "),
                     count > kListed ? fmt::format(" and {} more", count - kListed) : "");
}

}  // namespace

struct RollCall::Notice {
  Kind kind = Kind::who_waits;
  /// The sender, or the reporter of a verdict.
  int rank = 0;
  std::array<char, 500> cause{};
};

std::string timed_out(std::chrono::duration<double> timeout, std::string_view circumstance) {
  return fmt::format("timed out after {:g} s {}", timeout.count(), circumstance);
}

RollCall::RollCall(MPI_Comm comm, std::chrono::duration<double> timeout)
    : comm_(comm), timeout_(timeout), grace_(std::min(timeout.count(), 1.0)) {
  MPI_Comm_rank(comm, &rank_);
  MPI_Comm_size(comm, &size_);
}

std::optional<RollCall::Notice> RollCall::receive() {
  int found = 0;
  MPI_Status status{};
  MPI_Iprobe(MPI_ANY_SOURCE, kNoticeTag, comm_, &found, &status);
  if (found == 0) return std::nullopt;
  Notice notice;
  MPI_Recv(&notice, sizeof notice, MPI_BYTE, status.MPI_SOURCE, kNoticeTag, comm_, &status);
  return notice;
}

void RollCall::send(const Notice& notice, std::optional<int> to) {
  // Nothing waits for these sends, so their buffer is never freed.
  const Notice* const kept = new Notice(notice);
  for (int peer = to.value_or(0); peer <= to.value_or(size_ - 1); ++peer) {
    MPI_Request request = MPI_REQUEST_NULL;
    if (peer != rank_) MPI_Isend(kept, sizeof notice, MPI_BYTE, peer, kNoticeTag, comm_, &request);
    if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
  }
}

/// Answers other callers until a verdict comes or `time` is up.
template <class OnNotice>
std::optional<Verdict> RollCall::answer_for(std::chrono::duration<double> time,
                                            const OnNotice& on_notice) {
  const auto start = std::chrono::steady_clock::now();
  do {
    while (const std::optional<Notice> notice = receive()) {
      if (notice->kind == Kind::verdict) return Verdict{notice->cause.data(), notice->rank};
      if (notice->kind == Kind::who_waits) send({Kind::waiting, rank_}, notice->rank);
      on_notice(*notice);
    }
    if (time.count() > 0) std::this_thread::yield();
  } while (std::chrono::steady_clock::now() - start < time);
  return std::nullopt;
}

std::optional<Verdict> RollCall::listen() {
  bool was_called = false;
  const auto note = [&](const Notice& /*notice*/) { was_called = true; };
  if (auto verdict = answer_for({}, note); verdict || !was_called) return verdict;
  return answer_for(3 * grace_, note)
      .value_or(Verdict{timed_out(timeout_, "waiting for other ranks"), rank_});
}

Verdict RollCall::call() {
  // Ranks tend to time out together, and the lowest go first so that few have to ask everyone.
  const auto delay = grace_ * std::bit_width(static_cast<unsigned>(rank_)) / 16;
  for (const auto start = std::chrono::steady_clock::now();
       std::chrono::steady_clock::now() - start < delay; std::this_thread::yield()) {
    if (std::optional<Verdict> verdict = listen()) return *std::move(verdict);
  }
  std::vector<bool> present(static_cast<std::size_t>(size_));
  present[rank_] = true;
  send({Kind::who_waits, rank_}, std::nullopt);
  if (auto verdict =
          answer_for(grace_, [&](const Notice& notice) { present[notice.rank] = true; })) {
    return *std::move(verdict);
  }
  Verdict verdict{timed_out(timeout_, describe_absence(present)),
                  static_cast<int>(std::ranges::find(present, true) - present.begin())};
  announce(verdict);
  return verdict;
}

void RollCall::announce(const Verdict& verdict) {
  Notice notice{Kind::verdict, verdict.reporter};
  verdict.cause.copy(notice.cause.data(), notice.cause.size() - 1);
  send(notice, std::nullopt);
}

}  // namespace shoal
