#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <utility>

#include "shoal/context.hpp"
#include "shoal/view.hpp"

namespace shoal {

/// A view that keeps its memory alive. Copies share the memory, as copies of a Kokkos view do.
class Tensor {
 public:
  /// Uninitialised memory on the context's device, which may outlive the context.
  template <std::same_as<Layout> Exactly>  // So that two numbers in braces are a Shape.
  Tensor(const Context& ctx, DType dtype, const Exactly& layout)
      : Tensor(allocate(ctx, dtype, layout)) {}
  /// The same, packed row-major.
  Tensor(const Context& ctx, DType dtype, const Shape& shape) : Tensor(ctx, dtype, Layout(shape)) {}

  /// Uninitialised host memory that the context's device copies to and from at full speed, and in
  /// the background. For a CPU context it is ordinary memory.
  static Tensor pinned(const Context& ctx, DType dtype, const Layout& layout);

  /// Existing memory, kept alive by `owner`; without one it is borrowed.
  explicit Tensor(const View& memory, std::shared_ptr<const void> owner = nullptr)
      : view_(memory), owner_(std::move(owner)), writable_(true) {}
  /// The same for read-only memory. Such a tensor refuses to be an output.
  explicit Tensor(const ConstView& memory, std::shared_ptr<const void> owner = nullptr)
      : view_(memory), owner_(std::move(owner)), writable_(false) {}

  /// Adopts a reference-counted array, such as a managed Kokkos view, by holding a copy of it.
  template <AdaptedArray Array>
  explicit Tensor(const Array& array)
      : Tensor(ViewAdapter<Array>::view(array), std::make_shared<const Array>(array)) {}

  /// Throws if the tensor is read-only.
  [[nodiscard]] View view() const;
  [[nodiscard]] const ConstView& const_view() const { return view_; }
  operator View() const { return view(); }
  operator ConstView() const { return view_; }

  [[nodiscard]] bool writable() const { return writable_; }
  [[nodiscard]] DType dtype() const { return view_.dtype(); }
  [[nodiscard]] Device device() const { return view_.device(); }
  [[nodiscard]] const Layout& layout() const { return view_.layout(); }
  [[nodiscard]] const Shape& shape() const { return view_.shape(); }
  [[nodiscard]] const Strides& strides() const { return view_.strides(); }
  [[nodiscard]] int rank() const { return view_.rank(); }
  [[nodiscard]] std::int64_t count() const { return view_.count(); }

  /// As on a view. Ask for `const T` to read a read-only tensor.
  template <Element T>
  [[nodiscard]] T* data_as() const {
    return view_for<T>().template data_as<T>();
  }
  template <Element T>
  [[nodiscard]] T& at(const Shape& index) const {
    return view_for<T>().template at<T>(index);
  }

 private:
  static Tensor allocate(const Context& ctx, DType dtype, const Layout& layout);

  template <class T>
  [[nodiscard]] ViewOf<T> view_for() const {
    return *this;
  }

  ConstView view_;
  std::shared_ptr<const void> owner_;
  bool writable_;
};

/// Copies between any two layouts of one shape and dtype. They must be identical or not overlap.
/// With a CUDA context, either side may be on the host. The copy is then in the stream's order, and
/// is complete on return unless the host side is pinned.
void copy(Context& ctx, const ConstView& from, const View& to);

}  // namespace shoal
