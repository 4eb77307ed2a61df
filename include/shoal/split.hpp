#pragma once

// How a call is cut into smaller calls of the same op, for ranks or for chunks of a file.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "shoal/op.hpp"

namespace shoal {

/// An axis along which a call can be cut. A part slices each operand that has the axis, takes the
/// others whole, and keeps the options. Several axes may be cut at once, and parts may be empty.
struct SplitAxis {
  std::int64_t extent = 0;
  /// The axis of each input that was given. None if it lacks the axis, or broadcasts along it.
  SmallVector<std::optional<int>, kMaxOperands> inputs = {};
  SmallVector<std::optional<int>, kMaxOperands> outputs = {};
  /// Its place in Geometry::batch, and so in a status array. An op with a status has no other axes.
  std::optional<int> batch_axis = std::nullopt;
  /// Whether every part adds to the whole output. Such parts run through a PartialCall.
  bool is_reduced = false;
};

/// Checks a call as describe() does. Batch axes come first, in order.
std::vector<SplitAxis> split_axes(const Op& op, std::span<const Argument> inputs,
                                  const Options& options);

/// How partial results combine, element by element. NaN must propagate.
enum class Combine : std::uint8_t { sum, min, max };

/// to = a combined with b. `to` may be either of them.
void combine(Context& ctx, Combine how, const ConstView& a, const ConstView& b, const View& to);

struct PartialForm {
  Combine combine = Combine::sum;
  DType dtype = DType::float64;
  /// Axes after those of the output. They hold what keeps a sum accurate and free of overflow.
  Shape trailing = {};
};

/// A call that is cut along reduced axes, and perhaps along others too. Each part gives a partial
/// result. Those for the same output elements are combined, by merge() or by an all-reduce, and the
/// total is finished once. Everything is on the context's device, and in any strides.
class PartialCall {
 public:
  /// Takes the whole call, which must have a reduced axis.
  PartialCall(const Op& op, std::span<const Argument> inputs, const Options& options);

  [[nodiscard]] const PartialForm& form() const { return form_; }

  /// Of the partial result for an output, or for a part of it, of this shape.
  [[nodiscard]] Shape shape_for(const Shape& output) const { return output.append(form_.trailing); }

  /// Overwrites `partial`. An empty part gives the values that change no total.
  void compute(Context& ctx, std::span<const ConstView> inputs, const View& partial) const;

  /// Combines `partial` into `total`.
  void merge(Context& ctx, const ConstView& partial, const View& total) const;

  /// Writes the output, or any part of it from the same part of the total. Only here are the
  /// output's old values read, by an op that accumulates. They must not overlap.
  void finish(Context& ctx, const ConstView& total, const View& output) const;

 private:
  const Op* op_;
  Options options_;
  PartialForm form_;
  DType input_dtype_;
  std::int64_t terms_ = 1;
};

/// What a reduction supplies to PartialCall.
struct Reducer {
  PartialForm (*form)(const Op& op, DType input) = nullptr;
  void (*compute)(Context& ctx, const Op& op, const ConstView& input, const View& partial,
                  const Options& options) = nullptr;
  /// `terms` is the number of input elements behind each element of the output.
  void (*finish)(Context& ctx, const Op& op, DType input, std::int64_t terms,
                 const ConstView& total, const View& output) = nullptr;
};

}  // namespace shoal
