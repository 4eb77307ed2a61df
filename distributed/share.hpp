#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "distributed/transfer.hpp"
#include "shoal/distributed/sharded.hpp"

namespace shoal {

/// A call whose operands move is worked through in rounds, each of `size` positions of every rank's
/// range of the split axis.
struct Rounds {
  std::int64_t count = 1;
  std::int64_t size = INT64_MAX;
};

/// What this rank works on of one operand: a slice of its own part where that has the elements, and
/// otherwise a buffer that they move through.
class Share {
 public:
  /// `needed` is the operand's distribution during the work.
  Share(Sharded operand, Distribution needed);

  /// Whether some rank lacks elements that it works on.
  [[nodiscard]] bool moves() const { return moves_; }
  /// Whether it moves round by round. Otherwise it moves whole.
  [[nodiscard]] bool streams() const { return moves_ && !needed_.is_replicated(); }
  /// For one that streams.
  [[nodiscard]] std::int64_t bytes_per_position() const;

  /// Allocates the buffers. Not collective.
  void reserve(const Rounds& rounds);

  [[nodiscard]] Tensor part(std::int64_t round) const;

  /// From the operand into part(round), and back.
  [[nodiscard]] Transfer fetch(std::string_view op, std::int64_t round) const;
  [[nodiscard]] Transfer deliver(std::string_view op, std::int64_t round) const;

  /// For an output that is replicated, but of which each rank has computed a slice.
  [[nodiscard]] std::optional<Transfer> join_slices(std::string_view op) const;

 private:
  [[nodiscard]] Holding holding(std::int64_t round) const;
  /// This rank's own memory for `box`, if it has it all.
  [[nodiscard]] std::optional<Tensor> own(const Box& box) const;

  Sharded operand_;
  Distribution needed_;
  bool moves_;
  Rounds rounds_;
  /// Two if there are several rounds, so that one can move while the other is worked on.
  std::vector<Tensor> buffers_;
};

/// A view with no memory, of this rank's part under `distribution`, with its axes in the order of
/// the operand's. It stands for the operand when outputs are allocated.
ConstView model_of(const Sharded& operand, const Distribution& distribution);

}  // namespace shoal
