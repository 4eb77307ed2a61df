#pragma once

#include <cstdint>

#include "shoal/view.hpp"

namespace shoal {

/// The bytes that a layout reaches, relative to element (0, 0, ...).
struct ByteRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

ByteRange byte_range(const Layout& layout, DType dtype);

/// Whether every element of one is the same element of the other.
bool is_same_memory(const ConstView& a, const ConstView& b);

/// Whether two views share a byte. Views that interleave, such as two slices of one array, do not.
/// Exact, except that strides too tangled to settle quickly count as overlapping.
bool may_overlap(const ConstView& a, const ConstView& b);

/// Whether two coordinates have the same offset, with the same exception.
bool may_overlap_itself(const Layout& layout);

}  // namespace shoal
