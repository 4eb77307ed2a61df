#pragma once

#include <functional>

#include "bindings/c/boundary.hpp"
#include "distributed/agreement.hpp"
#include "distributed/generate.hpp"
#include "shoal/distributed.h"

struct shoal_communicator {  // NOLINT(readability-identifier-naming): C's name
  std::shared_ptr<shoal::Context> context;
  shoal::Communicator ranks;
};

namespace shoal::c {

/// Runs `convert`, which reads this rank's arguments. If it throws on one rank it throws on all.
inline const Communicator& convert_on_all_ranks(const shoal_communicator* comm, std::string_view op,
                                                const std::function<void()>& convert) {
  const Communicator& ranks = not_null(op, "the communicator", comm)->ranks;
  agree(ranks, op, "", convert);
  return ranks;
}

shoal_result generate_into(const shoal_communicator* comm, const Rule& rule, shoal_part out);

}  // namespace shoal::c
