#include "shoal/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "src/fail.hpp"

namespace shoal {
namespace {

// Keeps byte offsets, and sums of a few of them, inside 64 bits for every dtype.
constexpr std::int64_t kMaxElements = std::int64_t{1} << 56;

/// Packed strides for axes listed from outermost to innermost.
Strides packed_strides(const Shape& shape, const Shape& order) {
  static_cast<void>(shape.count());  // Refuses shapes whose strides would overflow.
  Strides strides = shape;
  std::int64_t stride = 1;
  for (int i = shape.rank() - 1; i >= 0; --i) {
    const int axis = static_cast<int>(order[i]);
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

Shape natural_order(int rank) {
  Shape order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  return order;
}

}  // namespace

void Shape::check_rank(std::int64_t rank) {
  if (rank > kMaxRank) fail("Shape", "{} axes are more than the limit of {}", rank, kMaxRank);
}

std::int64_t Shape::count() const {
  std::int64_t product = 1;
  bool empty = false;
  for (const std::int64_t extent : *this) {
    if (extent < 0) fail("Shape", "{} has a negative extent", to_string(*this));
    if (extent == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(product, extent, &product) || product > kMaxElements) {
      fail("Shape", "{} has more than 2^56 elements", to_string(*this));
    }
  }
  return empty ? 0 : product;
}

Shape Shape::axes(int first, int last) const {
  Shape part;
  for (int axis = first; axis < last; ++axis) part.push_back((*this)[axis]);
  return part;
}

Shape Shape::append(const Shape& inner) const {
  check_rank(rank() + inner.rank());
  Shape joined = *this;
  for (const std::int64_t extent : inner) joined.push_back(extent);
  return joined;
}

std::string to_string(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.rank() == 1 ? "," : "");
}

Layout::Layout(const Shape& shape) : shape_(shape), strides_(shape), count_(shape.count()) {
  std::int64_t stride = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    strides_[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
}

Layout::Layout(const Shape& shape, const Strides& strides)
    : shape_(shape), strides_(strides), count_(shape.count()) {
  if (strides.rank() != shape.rank()) {
    fail("Layout", "shape {} needs {} strides, but got {}", to_string(shape), shape.rank(),
         to_string(strides));
  }
  for (int axis = 0; axis < rank(); ++axis) {
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(strides[axis], shape[axis], &reach) || reach > kMaxElements ||
        reach < -kMaxElements) {
      fail("Layout", "shape {} with strides {} spans more than 2^56 elements", to_string(shape),
           to_string(strides));
    }
  }
}

Layout Layout::column_major(const Shape& shape) {
  Shape order = natural_order(shape.rank());
  std::ranges::reverse(order);
  return {shape, packed_strides(shape, order)};
}

Layout Layout::packed_like(const Shape& shape, const Strides& priority) {
  Shape order = natural_order(shape.rank());
  const auto weight = [&](int place) { return std::abs(priority[static_cast<int>(order[place])]); };
  // A bubble sort, because it is stable and can step over the axes that have no preference.
  for (int pass = 1; pass < shape.rank(); ++pass) {
    int previous = -1;
    for (int place = 0; place < shape.rank(); ++place) {
      if (weight(place) == 0) continue;
      if (previous >= 0 && weight(previous) < weight(place)) {
        std::swap(order[previous], order[place]);
      }
      previous = place;
    }
  }
  return {shape, packed_strides(shape, order)};
}

std::int64_t Layout::offset(const Shape& index) const {
  bool inside = index.rank() == rank();
  std::int64_t offset = 0;
  for (int axis = 0; inside && axis < rank(); ++axis) {
    inside = index[axis] >= 0 && index[axis] < shape_[axis];
    if (inside) offset += index[axis] * strides_[axis];
  }
  if (!inside) fail("Layout", "index {} is outside shape {}", to_string(index), to_string(shape_));
  return offset;
}

std::int64_t Layout::capacity() const {
  if (count_ == 0) return 0;
  std::int64_t reach = 1;
  std::int64_t padded = 1;
  for (int axis = 0; axis < rank(); ++axis) {
    reach += std::abs(stride(axis)) * (extent(axis) - 1);
    padded = std::max(padded, std::abs(stride(axis)) * extent(axis));
  }
  return std::max(reach, padded);
}

bool Layout::is_row_major() const { return *this == Layout(shape_); }

bool operator==(const Layout& a, const Layout& b) {
  if (a.shape_ != b.shape_) return false;
  for (int axis = 0; a.count_ > 0 && axis < a.rank(); ++axis) {
    if (a.shape_[axis] > 1 && a.strides_[axis] != b.strides_[axis]) return false;
  }
  return true;
}

}  // namespace shoal
