#include "distributed/wire_order.hpp"

#include <array>

#include "distributed/agreement.hpp"
#include "src/scalar.hpp"
#include "src/tiling.hpp"

namespace shoal {
namespace {

// A vote holds one digit per axis, its place by stride, under the number of axes that have one.
constexpr int kDigitBits = 4;

}  // namespace

Index vote_for_order(const Layout& layout) {
  if (layout.count() == 0) return 0;
  Index digits = 0;
  Index place = 0;
  for (const int axis : axes_by_stride(layout.strides())) {
    if (layout.extent(axis) > 1 && layout.stride(axis) != 0) {
      digits |= ++place << (kDigitBits * axis);
    }
  }
  return (place << (kDigitBits * kMaxRank)) | digits;
}

Layout layout_from_vote(const Shape& shape, Index vote) {
  Strides places;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    places.push_back((vote >> (kDigitBits * axis)) % (1 << kDigitBits));
  }
  return Layout::packed_like(shape, places);
}

bool is_packed_like(const Layout& layout, const Layout& wire) {
  return layout == Layout::packed_like(layout.shape(), wire.strides());
}

bool agree_on_order(const Communicator& comm, std::string_view op, const CallTerms& terms,
                    const Shape& shape, const std::function<Index()>& check,
                    const std::function<bool(const Layout& wire)>& prepare) {
  std::array<Index, 4> votes{};
  auto& [vote, highest_order, minus_lowest_order, is_unpacked] = votes;
  const auto prepare_for_vote = [&] {
    const Layout wire = layout_from_vote(shape, vote);
    highest_order = vote_for_order(wire);
    minus_lowest_order = -highest_order;
    is_unpacked = prepare(wire) ? 0 : 1;
  };
  const auto check_and_prepare = [&] {
    vote = check();
    prepare_for_vote();
  };
  agree(comm, op, terms, check_and_prepare, votes);
  if (highest_order != -minus_lowest_order) agree(comm, op, "packing", prepare_for_vote, votes);
  return is_unpacked == 0;
}

}  // namespace shoal
