#include "shoal/view.hpp"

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

Layout slice(const Layout& layout, int axis, std::int64_t first, std::int64_t last) {
  check_axis("slice", layout, axis);
  if (first < 0 || first > last || last > layout.extent(axis)) {
    fail("slice", "[{}, {}) is not within axis {} of shape {}", first, last, axis,
         to_string(layout.shape()));
  }
  Shape shape = layout.shape();
  shape[axis] = last - first;
  return {shape, layout.strides()};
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
}  // namespace shoal
