#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "shoal/device.hpp"
#include "shoal/dtype.hpp"
#include "shoal/layout.hpp"

namespace shoal {

/// Lets another library's array type stand wherever a view does. A specialisation has
/// `static View view(const Array&)`, or returns ConstView for read-only arrays.
template <class Array>
struct ViewAdapter {};

template <class Array>
concept AdaptedArray = requires(const Array& array) { ViewAdapter<Array>::view(array); };

namespace detail {
void check_dtype(DType held, DType wanted);
void check_host_access(Device device);
/// The layout of [first, last) along `axis`.
Layout slice(const Layout& layout, int axis, std::int64_t first, std::int64_t last,
             std::int64_t step = 1);
Layout swap_axes(const Layout& layout, int first, int second);
}  // namespace detail

/// Memory that someone else owns, seen as a strided tensor. Use the aliases View and ConstView.
template <class Void>
class BasicView {
  template <class T>
  using Qualified = std::conditional_t<std::is_const_v<Void>, const T, T>;

 public:
  BasicView(Void* data, DType dtype, const Layout& layout, Device device = {})
      : data_(data), layout_(layout), device_(device), dtype_(dtype) {}

  template <class Other>
    requires(std::is_const_v<Void> && !std::is_const_v<Other>)
  BasicView(const BasicView<Other>& other)
      : BasicView(other.data(), other.dtype(), other.layout(), other.device()) {}

  template <AdaptedArray Array>
    requires requires(const Array& array) {
      { ViewAdapter<Array>::view(array).data() } -> std::convertible_to<Void*>;
    }
  BasicView(const Array& array) : BasicView(ViewAdapter<Array>::view(array)) {}

  /// The address of element (0, 0, ...).
  [[nodiscard]] Void* data() const { return data_; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const Shape& shape() const { return layout_.shape(); }
  [[nodiscard]] const Strides& strides() const { return layout_.strides(); }
  [[nodiscard]] int rank() const { return layout_.rank(); }
  [[nodiscard]] std::int64_t count() const { return layout_.count(); }

  /// Throws if the elements are not of type T.
  template <Element T>
  [[nodiscard]] Qualified<T>* data_as() const {
    detail::check_dtype(dtype_, kDTypeOf<T>);
    return static_cast<Qualified<T>*>(data_);
  }

  /// One element of host memory, with type and bounds checked.
  template <Element T>
  [[nodiscard]] Qualified<T>& at(const Shape& index) const {
    detail::check_host_access(device_);
    return data_as<T>()[layout_.offset(index)];
  }

  /// Every `step`th element of [first, last) along `axis`. A negative step starts at last - 1.
  [[nodiscard]] BasicView slice(int axis, std::int64_t first, std::int64_t last,
                                std::int64_t step = 1) const {
    const Layout part = detail::slice(layout_, axis, first, last, step);
    const std::int64_t start = step > 0 ? first : last - 1;
    const std::int64_t offset = part.count() == 0 ? 0 : start * layout_.stride(axis);
    const auto bytes = offset * static_cast<std::int64_t>(size_of(dtype_));
    return {static_cast<Qualified<std::byte>*>(data_) + bytes, dtype_, part, device_};
  }

  [[nodiscard]] BasicView swap_axes(int first, int second) const {
    return with(detail::swap_axes(layout_, first, second));
  }

  /// As on a Layout. None of these copies.
  [[nodiscard]] BasicView permute(const Shape& axes) const { return with(layout_.permute(axes)); }
  [[nodiscard]] BasicView reshape(const Shape& shape) const { return with(layout_.reshape(shape)); }
  [[nodiscard]] BasicView broadcast_to(const Shape& shape) const {
    return with(layout_.broadcast_to(shape));
  }

  /// The same memory under another layout.
  [[nodiscard]] BasicView with(const Layout& layout) const {
    return {data_, dtype_, layout, device_};
  }

 private:
  Void* data_;
  Layout layout_;
  Device device_;
  DType dtype_;
};

using View = BasicView<void>;
using ConstView = BasicView<const void>;

template <class T>
using ViewOf = std::conditional_t<std::is_const_v<T>, ConstView, View>;

/// Packed row-major memory.
template <Element T>
ViewOf<T> view(T* data, const Shape& shape, Device device = {}) {
  return {data, kDTypeOf<T>, Layout(shape), device};
}

/// Memory with any strides, given in elements.
template <Element T>
ViewOf<T> view(T* data, const Shape& shape, const Strides& strides, Device device = {}) {
  return {data, kDTypeOf<T>, Layout(shape, strides), device};
}

}  // namespace shoal
