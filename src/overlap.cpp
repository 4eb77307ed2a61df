#include "src/overlap.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "src/scalar.hpp"

namespace shoal {
namespace {

/// Decides whether sum(stride[i] * x[i]) can equal a target, with each x[i] in a range.
class OffsetEquation {
 public:
  void add_term(Index stride, Index lowest, Index highest) {
    if (stride == 0) return;
    lowest_sum_ += std::min(stride * lowest, stride * highest);
    if (lowest == highest) return;
    const Term term{std::abs(stride), highest - lowest};
    Term* place = std::ranges::lower_bound(terms_, term.stride, {}, &Term::stride);
    if (place != terms_.end() && place->stride == term.stride) {
      place->steps += term.steps;
    } else {
      terms_.push_back(term);
      std::rotate(place, terms_.end() - 1, terms_.end());
    }
  }

  bool may_equal(Index target) {
    Index reach = 0;
    Index divisor = 0;
    for (Term& term : terms_) {
      term.reach_of_smaller = reach;
      reach += term.stride * term.steps;
      term.divisor = divisor = std::gcd(divisor, term.stride);
    }
    return search(terms_.size() - 1, target - lowest_sum_);
  }

 private:
  struct Term {
    Index stride = 0;
    Index steps = 0;
    Index reach_of_smaller = 0;
    Index divisor = 0;  // Of this stride and all smaller ones.
  };

  // From the largest stride down. Slices of one array leave at most a few choices per axis.
  bool search(int level, Index target) {  // NOLINT(misc-no-recursion): as deep as there are terms
    if (level < 0) return target == 0;
    const Term& term = terms_[level];
    if (target < 0 || target % term.divisor != 0) return false;
    const Index first = ceil_div(std::max<Index>(target - term.reach_of_smaller, 0), term.stride);
    const Index last = std::min(term.steps, target / term.stride);
    for (Index x = first; x <= last; ++x) {
      if (--budget_ < 0 || search(level - 1, target - x * term.stride)) return true;
    }
    return false;
  }

  SmallVector<Term, 2 * kMaxRank + 1> terms_;  // By rising stride.
  Index lowest_sum_ = 0;
  int budget_ = 1 << 22;
};

/// Whether each axis steps over everything that the axes of smaller stride reach.
bool is_nested(const Layout& layout) {
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.extent(axis) == 1) continue;
    const Index stride = std::abs(layout.stride(axis));
    Index reach = 0;
    for (int other = 0; other < layout.rank(); ++other) {
      const Index step = std::abs(layout.stride(other));
      if (other != axis && step <= stride) reach += step * (layout.extent(other) - 1);
    }
    if (reach >= stride) return false;
  }
  return true;
}

}  // namespace

ByteRange byte_range(const Layout& layout, DType dtype) {
  if (layout.count() == 0) return {};
  const auto size = static_cast<Index>(size_of(dtype));
  ByteRange range{0, size};
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const Index reach = layout.stride(axis) * (layout.extent(axis) - 1) * size;
    (reach < 0 ? range.begin : range.end) += reach;
  }
  return range;
}

bool is_same_memory(const ConstView& a, const ConstView& b) {
  return a.data() == b.data() && a.dtype() == b.dtype() && a.layout() == b.layout();
}

bool may_overlap(const ConstView& a, const ConstView& b) {
  if (a.count() == 0 || b.count() == 0) return false;
  const auto distance = static_cast<Index>(reinterpret_cast<std::uintptr_t>(b.data()) -
                                           reinterpret_cast<std::uintptr_t>(a.data()));
  const ByteRange in_a = byte_range(a.layout(), a.dtype());
  const ByteRange in_b = byte_range(b.layout(), b.dtype());
  if (in_a.end <= distance + in_b.begin || distance + in_b.end <= in_a.begin) return false;

  const auto a_size = static_cast<Index>(size_of(a.dtype()));
  const auto b_size = static_cast<Index>(size_of(b.dtype()));
  // Counting in the largest common unit keeps the bytes within an element out of the search.
  const Index unit = std::gcd(std::gcd(a_size, b_size), distance);
  OffsetEquation equation;
  equation.add_term(1, 1 - b_size / unit, a_size / unit - 1);
  for (int axis = 0; axis < a.rank(); ++axis) {
    equation.add_term(a.strides()[axis] * (a_size / unit), 0, a.shape()[axis] - 1);
  }
  for (int axis = 0; axis < b.rank(); ++axis) {
    equation.add_term(-b.strides()[axis] * (b_size / unit), 0, b.shape()[axis] - 1);
  }
  return equation.may_equal(distance / unit);
}

bool may_overlap_itself(const Layout& layout) {
  if (layout.count() == 0 || is_nested(layout)) return false;
  // Two coordinates that collide first differ at some axis; there, call the difference positive.
  for (int first = 0; first < layout.rank(); ++first) {
    if (layout.extent(first) == 1) continue;
    OffsetEquation equation;
    for (int axis = first; axis < layout.rank(); ++axis) {
      const Index last = layout.extent(axis) - 1;
      equation.add_term(layout.stride(axis), axis == first ? 1 : -last, last);
    }
    if (equation.may_equal(0)) return true;
  }
  return false;
}

}  // namespace shoal
