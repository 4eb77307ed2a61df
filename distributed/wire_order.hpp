#pragma once

// The ranks' strides may differ, so they vote on the order of axes in messages. Any order is
// correct, and a good one saves packing.

#include <cstdint>
#include <functional>
#include <string_view>

#include "distributed/call_terms.hpp"
#include "shoal/distributed/communicator.hpp"
#include "shoal/layout.hpp"

namespace shoal {

/// This rank's proposal. The highest vote is that of a rank whose strides say most.
std::int64_t vote_for_order(const Layout& layout);

/// `shape`, packed in the order that a vote stands for.
Layout layout_from_vote(const Shape& shape, std::int64_t vote);

/// Whether `layout` has no gaps, and its axes in the order of `wire`.
bool is_packed_like(const Layout& layout, const Layout& wire);

/// Agrees as agree() does, and on the order for a tensor of `shape`. `check` returns this rank's
/// vote. `prepare` plans and allocates for one order, and returns whether this rank's memory is
/// packed in it; the result is whether that holds on every rank.
///
/// Each rank prepares for its own proposal, so there is a second agreement only if they differ.
bool agree_on_order(const Communicator& comm, std::string_view op, const CallTerms& terms,
                    const Shape& shape, const std::function<std::int64_t()>& check,
                    const std::function<bool(const Layout& wire)>& prepare);

}  // namespace shoal
