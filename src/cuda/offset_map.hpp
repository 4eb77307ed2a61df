#pragma once

#include <array>
#include <cstdint>

#include "src/scalar.hpp"

namespace shoal::cuda {

/// Turns a position, counted over several strided axes, into an offset. Axes that continue each
/// other are merged, so it is usually one multiplication.
class OffsetMap {
 public:
  static constexpr int kMaxAxes = 10;

  OffsetMap() = default;
  OffsetMap(Index extent, Index stride) { add_outer_axis(extent, stride); }

  /// The axes added so far vary faster.
  void add_outer_axis(Index extent, Index stride);

  /// The same map for positions counted from `first`.
  [[nodiscard]] OffsetMap from(Index first) const;

  /// Whether all neighbours are inner_stride() apart.
  [[nodiscard]] bool is_even() const { return rank_ <= 1; }
  [[nodiscard]] Index inner_stride() const { return strides_[0]; }

  constexpr Index operator()(Index position) const {
    auto rest = static_cast<std::uint64_t>(position + first_);
    Index offset = 0;
    int axis = 0;
    for (; axis + 1 < rank_; ++axis) {
      const std::uint64_t outer = rest / extents_[axis];
      offset += static_cast<Index>(rest - outer * extents_[axis]) * strides_[axis];
      rest = outer;
    }
    return offset + static_cast<Index>(rest) * strides_[axis];
  }

 private:
  int rank_ = 0;
  Index first_ = 0;
  std::array<std::uint64_t, kMaxAxes> extents_ = {};
  std::array<Index, kMaxAxes> strides_ = {};
};

/// Divides numbers under 2^15 by one that is no larger, with a multiplication.
class SmallDivisor {
 public:
  constexpr explicit SmallDivisor(int value = 1)
      : value_(value),
        factor_(((std::uint32_t{1} << 31) - 1) / static_cast<std::uint32_t>(value) + 1) {}

  [[nodiscard]] constexpr int value() const { return value_; }

  struct Result {
    int quotient;
    int remainder;
  };

  [[nodiscard]] constexpr Result divide(int number) const {
    const auto quotient =
        static_cast<int>(std::uint64_t{static_cast<std::uint32_t>(2 * number)} * factor_ >> 32);
    return {quotient, number - quotient * value_};
  }

 private:
  int value_;
  std::uint32_t factor_;
};

}  // namespace shoal::cuda
