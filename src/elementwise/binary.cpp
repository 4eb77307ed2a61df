// The typed calls of the binary ops: numbers and blocked operands become plain views.

#include <algorithm>
#include <array>
#include <cstring>

#include "shoal/elementwise.hpp"
#include "src/channel_pieces.hpp"
#include "src/elementwise/lowering.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

DType dtype_of_number(DType other, const BinaryOptions& options) {
  if (!options.a && !options.b) return other;
  return options.out_dtype == DType::float64 ? DType::float64 : DType::float32;
}

/// The two inputs as views. It holds the bytes of the one that is a number.
class Inputs {
 public:
  Inputs(const Op& op, const ViewOrNumber& a, const ViewOrNumber& b, const BinaryOptions& options)
      : op_(op), views_{resolve(a, options.a, b, options), resolve(b, options.b, a, options)} {}
  Inputs(const Inputs&) = delete;
  Inputs& operator=(const Inputs&) = delete;

  [[nodiscard]] const std::array<ConstChannelView, 2>& views() const { return views_; }
  [[nodiscard]] bool any_blocked() const {
    return views_[0].is_blocked() || views_[1].is_blocked();
  }
  [[nodiscard]] std::array<ConstView, 2> plain() const {
    return {views_[0].storage(), views_[1].storage()};
  }

  [[nodiscard]] Geometry describe(const Options& options) const {
    const std::array arguments{Argument{"a", views_[0].dtype(), views_[0].shape()},
                               Argument{"b", views_[1].dtype(), views_[1].shape()}};
    return shoal::describe(op_, arguments, options);
  }

 private:
  ConstChannelView resolve(const ViewOrNumber& input, const std::optional<Quantization>& own,
                           const ViewOrNumber& other, const BinaryOptions& options) {
    if (input.view() != nullptr) return *input.view();
    if (other.view() == nullptr) fail(op_.name, "a and b are both numbers, so they have no dtype");
    if (own) fail(op_.name, "a number stands for itself, so it takes no scale");
    const DType dtype = dtype_of_number(other.view()->dtype(), options);
    number_ = bytes_of(op_.name, *input.number(), dtype);
    return ConstView(number_.data(), dtype, Layout(Shape()));
  }

  const Op& op_;
  std::array<std::uint64_t, 2> number_ = {};
  std::array<ConstChannelView, 2> views_;
};

void run_blocked(Context& ctx, BinaryOp which, const Inputs& inputs, const ChannelView& out,
                 BinaryOptions options) {
  const Op& op = binary_op(which);
  const Geometry geometry = inputs.describe(to_options(which, options));
  check_form(op, {"out", out.dtype(), out.shape()}, geometry.output_dtypes[0],
             geometry.output_shape(0));
  std::array views = inputs.views();
  if (options.axis != -1 &&
      views[1].shape().rank() == 1) {  // The bias then broadcasts as any input.
    Shape upright = views[1].shape();
    while (upright.rank() <= geometry.output_cores[0].rank()) upright.push_back(1);
    views[1] = views[1].storage().reshape(upright);
  }
  options.axis = -1;
  const Options of_pieces = to_options(which, options);
  const auto work = [&](std::span<const ConstView> in, const View& to) {
    shoal::apply(ctx, op, in, {&to, 1}, of_pieces);
  };
  for_each_piece(ctx, op.name, views, out, std::cref(work));
}

}  // namespace

void binary(Context& ctx, BinaryOp op, const ViewOrNumber& a, const ViewOrNumber& b,
            const ChannelView& out, const BinaryOptions& options) {
  BinaryOptions completed = options;
  completed.out_dtype = options.out_dtype.value_or(out.dtype());
  const Inputs inputs(binary_op(op), a, b, completed);
  if (inputs.any_blocked() || out.is_blocked()) {
    run_blocked(ctx, op, inputs, out, completed);
  } else {
    apply(ctx, binary_op(op), inputs.plain(), {&out.storage(), 1}, to_options(op, completed));
  }
}

Tensor binary(Context& ctx, BinaryOp op, const ViewOrNumber& a, const ViewOrNumber& b,
              const BinaryOptions& options) {
  const Inputs inputs(binary_op(op), a, b, options);
  if (!inputs.any_blocked()) {
    return apply(ctx, binary_op(op), inputs.plain(), to_options(op, options)).front();
  }
  const Geometry geometry = inputs.describe(to_options(op, options));
  Tensor out(ctx, geometry.output_dtypes[0], geometry.output_shape(0));
  run_blocked(ctx, op, inputs, out, options);
  return out;
}

Tensor number_operand(BinaryOp op, const Number& number, DType other,
                      const BinaryOptions& options) {
  const DType dtype = dtype_of_number(other, options);
  const auto bytes = std::make_shared<const std::array<std::uint64_t, 2>>(
      bytes_of(binary_op(op).name, number, dtype));
  return Tensor(ConstView(bytes->data(), dtype, Layout(Shape())), bytes);
}

}  // namespace shoal
