#pragma once

#include <mpi.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace shoal {

/// Contiguous bytes on their way to or from one rank. An empty parcel is not sent.
template <class Byte>
struct Parcel {
  int peer = 0;
  std::span<Byte> bytes = {};
};

/// The library's only MPI calls, on host memory. Each is non-blocking underneath and waits under a
/// deadline; `op` names the operation in the SystemError that a time-out throws.
class MpiTransport {
 public:
  using Seconds = std::chrono::duration<double>;

  /// One rank, without MPI.
  MpiTransport() = default;
  MpiTransport(MPI_Comm parent, Seconds timeout);
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;
  ~MpiTransport();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool usable() const { return failure_.empty(); }
  /// Throws after a time-out, an MPI error or MPI_Finalize.
  void check_usable(std::string_view op) const;

  /// Replaces each value with its maximum over the ranks.
  void max(std::string_view op, std::span<std::int64_t> values);
  /// The root's text.
  std::string broadcast(std::string_view op, std::string text, int root);
  /// Concatenates every rank's `own`.
  void all_gather(std::string_view op, std::span<const std::byte> own, std::span<std::byte> all);

  /// Sends and receives at once. `owner` keeps both parcels' memory alive.
  void exchange(std::string_view op, Parcel<const std::byte> out, Parcel<std::byte> in,
                const std::shared_ptr<const void>& owner);

 private:
  /// Checks that MPI can be called, and copies `bytes` to the start of `size` bytes of scratch.
  std::byte* stage(std::string_view op, std::span<const std::byte> bytes, std::size_t size);
  /// Calls `start` with two null requests to fill in, and waits for them.
  template <class Start>
  void complete(std::string_view op, const std::shared_ptr<const void>& owner, const Start& start);

  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  Seconds timeout_{};
  std::string failure_;
  /// Small collectives go through here, since the caller's memory does not outlive a time-out.
  std::shared_ptr<std::vector<std::byte>> scratch_ = std::make_shared<std::vector<std::byte>>();
};

}  // namespace shoal
