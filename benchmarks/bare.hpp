#pragma once

// The calls of MPI or of NCCL that collectives.cpp races against. The build picks which.

#include <functional>
#include <string_view>

#include "shoal/distributed.hpp"

namespace race {

/// Each call reads `from` and writes `to`, which hold floats, and is complete when it returns.
/// `count` is the length of one rank's part, or of one message of an all-to-all. Rank 0 is the
/// root.
struct Bare {
  using Call = std::function<void(float* from, float* to, int count)>;

  std::string_view name;
  shoal::TransportKind transport;
  shoal::ContextOptions context;
  Call scatter;
  Call gather;
  Call all_gather;
  Call broadcast;
  Call sum;
  Call all_to_all;
};

/// Collective.
Bare make_bare();

}  // namespace race
