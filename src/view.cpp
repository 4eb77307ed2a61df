#include "shoal/view.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "src/fail.hpp"

namespace shoal {

std::string to_string(Device device) {
  if (device.kind == DeviceKind::cpu) return "cpu";
  return device.index == Device::kAnyIndex ? "cuda" : fmt::format("cuda:{}", device.index);
}

namespace detail {
namespace {

void check_axis(std::string_view op, const Layout& layout, int axis) {
  if (axis < 0 || axis >= layout.rank()) {
    fail(op, "shape {} has no axis {}", to_string(layout.shape()), axis);
  }
}

}  // namespace

void check_dtype(DType held, DType wanted) {
  if (held != wanted) fail("View", "the elements are {}, not {}", name_of(held), name_of(wanted));
}

void check_host_access(Device device) {
  if (device.kind != DeviceKind::cpu) {
    fail("View", "the elements are on {}, which the host cannot read", to_string(device));
  }
}

Layout slice(const Layout& layout, int axis, std::int64_t first, std::int64_t last,
             std::int64_t step) {
  check_axis("slice", layout, axis);
  if (first < 0 || first > last || last > layout.extent(axis)) {
    fail("slice", "[{}, {}) is not within axis {} of shape {}", first, last, axis,
         to_string(layout.shape()));
  }
  if (step == 0) fail("slice", "the step is 0");
  Shape shape = layout.shape();
  Strides strides = layout.strides();
  shape[axis] = first == last ? 0 : 1 + std::abs((last - first - 1) / step);
  if (shape[axis] > 1) strides[axis] *= step;
  return {shape, strides};
}

Layout swap_axes(const Layout& layout, int first, int second) {
  check_axis("swap_axes", layout, first);
  check_axis("swap_axes", layout, second);
  Shape shape = layout.shape();
  Strides strides = layout.strides();
  std::swap(shape[first], shape[second]);
  std::swap(strides[first], strides[second]);
  return {shape, strides};
}

}  // namespace detail

namespace {

/// `shape` with its -1, if it has one, made to give the count of `old`.
Shape complete_shape(const Shape& old, const Shape& shape) {
  Shape known = shape;
  std::int64_t* const unknown = std::ranges::find(known, -1);
  if (unknown != known.end()) *unknown = 1;
  const std::int64_t count = known.count();
  if (unknown != known.end() && count > 0) *unknown = old.count() / count;
  if (known.count() != old.count() || (unknown != known.end() && count == 0)) {
    fail("reshape", "shape {} cannot become {}", to_string(old), to_string(shape));
  }
  return known;
}

}  // namespace

Layout Layout::permute(const Shape& axes) const {
  Shape shape;
  Strides strides;
  for (const std::int64_t axis : axes) {
    if (axis < 0 || axis >= rank() || std::ranges::count(axes, axis) > 1) break;
    shape.push_back(extent(static_cast<int>(axis)));
    strides.push_back(stride(static_cast<int>(axis)));
  }
  if (axes.rank() != rank() || shape.rank() != rank()) {
    fail("permute", "{} must name each axis of shape {} once", to_string(axes), to_string(shape_));
  }
  return {shape, strides};
}

Layout Layout::reshape(const Shape& shape) const {
  const Shape extents = complete_shape(shape_, shape);
  if (count_ <= 1) return Layout(extents);
  // From the inside out, new axes use up a run of evenly spaced elements, which old axes lengthen.
  Strides strides = extents;
  std::int64_t run = 1;
  std::int64_t step = 1;
  int old_axis = rank();
  for (int axis = extents.rank() - 1; axis >= 0; --axis) {
    while (run % extents[axis] != 0) {
      if (extent(--old_axis) == 1) continue;
      if (run == 1) step = stride(old_axis);
      if (stride(old_axis) != step * run) {
        fail("reshape", "shape {} with strides {} cannot become {} without a copy",
             to_string(shape_), to_string(strides_), to_string(extents));
      }
      run *= extent(old_axis);
    }
    strides[axis] = step;
    step *= extents[axis];
    run /= extents[axis];
  }
  return {extents, strides};
}

Layout Layout::broadcast_to(const Shape& shape) const {
  const int added = shape.rank() - rank();
  bool fits = added >= 0;
  Strides strides;
  for (int axis = -added; fits && axis < rank(); ++axis) {
    const bool repeats = axis < 0 || extent(axis) == 1;
    fits = repeats || extent(axis) == shape[axis + added];
    strides.push_back(repeats ? 0 : stride(axis));
  }
  if (!fits) {
    fail("broadcast_to", "shape {} does not broadcast to {}", to_string(shape_), to_string(shape));
  }
  return {shape, strides};
}

}  // namespace shoal
