#pragma once

// Every collective but a reduction moves a tensor from one holding to another.

#include <exception>
#include <functional>
#include <optional>
#include <string_view>

#include "distributed/call_terms.hpp"
#include "distributed/holding.hpp"
#include "shoal/distributed/sharded.hpp"

namespace shoal {

/// One end of a transfer.
struct Endpoint {
  Holding holding;
  /// This rank's box. It is ignored on a rank that has none.
  LocalArray array;
};

/// A sharded tensor as it stands.
inline Endpoint endpoint_of(const Sharded& tensor) {
  return {tensor.distribution(), tensor.local()};
}

struct Transfer {
  std::string_view op;
  /// What the ranks must agree on. It covers all of the following but the arrays.
  CallTerms terms;
  DType dtype;
  Shape shape;
  Endpoint from;
  Endpoint to;
};

/// Of a transfer between `parts`, which must outlive them, and a whole array.
CallTerms terms_of(const Sharded& parts, std::optional<int> root);

/// Checks the arrays, agrees, moves the elements, and agrees that they have all arrived.
/// `meanwhile` runs while the first are on their way, and its errors are agreed on too.
void run(const Communicator& comm, const Transfer& transfer,
         const std::function<void()>& meanwhile = {});

/// Waits for this rank's device and then for the other ranks. A sender that timed out may have
/// reused its memory, so its receiver must not succeed either.
void agree_on_finish(const Communicator& comm, std::string_view op,
                     const std::exception_ptr& error = nullptr);

}  // namespace shoal
