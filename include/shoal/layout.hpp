#pragma once

#include <concepts>
#include <cstdint>
#include <ranges>
#include <string>

#include "shoal/small_vector.hpp"

namespace shoal {

inline constexpr int kMaxRank = 8;

/// One 64-bit number per axis. Takes any mix of integer types, as in `{count, 3, 3}`, or any range
/// of integers.
class Shape : public SmallVector<std::int64_t, kMaxRank> {
 public:
  constexpr Shape() = default;

  template <std::integral... Integers>
    requires(sizeof...(Integers) <= kMaxRank)
  constexpr Shape(Integers... values) : SmallVector{static_cast<std::int64_t>(values)...} {}

  template <std::ranges::sized_range Range>
    requires std::integral<std::ranges::range_value_t<Range>>
  Shape(const Range& values) {
    check_rank(std::ranges::ssize(values));
    for (const auto value : values) push_back(static_cast<std::int64_t>(value));
  }

  [[nodiscard]] constexpr int rank() const { return size(); }

  /// The product of the extents. Throws if one is negative or the product is too large to address.
  [[nodiscard]] std::int64_t count() const;

  /// Axes [first, last).
  [[nodiscard]] Shape axes(int first, int last) const;

  /// These axes followed by those of `inner`. Throws past kMaxRank.
  [[nodiscard]] Shape append(const Shape& inner) const;

 private:
  static void check_rank(std::int64_t rank);
};

/// Distances between neighbours along each axis, in elements. Zero and negative values are allowed.
using Strides = Shape;

/// As NumPy prints it: "()", "(2,)", "(4, 3, 3)".
std::string to_string(const Shape& shape);

/// Maps coordinates to offsets: element (i, j, ...) is at i * stride(0) + j * stride(1) + ...
class Layout {
 public:
  /// Packed row-major.
  explicit Layout(const Shape& shape);
  Layout(const Shape& shape, const Strides& strides);

  /// Packed, with the first axis contiguous.
  static Layout column_major(const Shape& shape);

  /// Packed, with axes in memory by falling `priority`. An axis of priority 0 has no preference,
  /// and stays in its row-major place.
  static Layout packed_like(const Shape& shape, const Strides& priority);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const Strides& strides() const { return strides_; }
  [[nodiscard]] int rank() const { return shape_.rank(); }
  [[nodiscard]] std::int64_t extent(int axis) const { return shape_[axis]; }
  [[nodiscard]] std::int64_t stride(int axis) const { return strides_[axis]; }
  [[nodiscard]] std::int64_t count() const { return count_; }

  /// Throws if `index` is not inside the shape.
  [[nodiscard]] std::int64_t offset(const Shape& index) const;

  /// The elements that an allocation needs, with the padding at the end of every axis.
  [[nodiscard]] std::int64_t capacity() const;

  /// The same shape and order of axes in memory, with no gaps.
  [[nodiscard]] Layout packed() const { return packed_like(shape_, strides_); }

  /// Axis i of the result is axis `axes[i]` of this (NumPy: transpose).
  [[nodiscard]] Layout permute(const Shape& axes) const;

  /// The same elements in row-major order under another shape, in which one extent may be -1.
  /// Throws if no strides can express that.
  [[nodiscard]] Layout reshape(const Shape& shape) const;

  /// Repeats the elements along new leading axes and along axes of extent 1, with strides of 0.
  [[nodiscard]] Layout broadcast_to(const Shape& shape) const;

  /// Whether the elements are in row-major order with no gaps.
  [[nodiscard]] bool is_row_major() const;

  /// Whether both map every coordinate to the same offset.
  friend bool operator==(const Layout& a, const Layout& b);

 private:
  Shape shape_;
  Strides strides_;
  std::int64_t count_;
};

}  // namespace shoal
