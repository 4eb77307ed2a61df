#pragma once

// Matrices in a table get no help from the hardware's prefetch. The least are asked for by the
// loop that moves them, since their arithmetic is too short to spread that over.

#include "src/scalar.hpp"

namespace shoal::cpu {

/// In bytes.
inline constexpr Index kMostFetchedByMover = kCacheLine;

/// A table has at least this many entries after its last matrix's.
inline constexpr Index kListLookahead = 64;

}  // namespace shoal::cpu
