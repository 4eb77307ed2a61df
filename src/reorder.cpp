// reorder as an op, on arrays whose axes are in the order of their format.

#include <algorithm>
#include <array>

#include "shoal/channels.hpp"
#include "shoal/split.hpp"
#include "src/call.hpp"
#include "src/fail.hpp"
#include "src/scalar.hpp"

namespace shoal {
namespace {

constexpr std::string_view kOp = "reorder";

// In the order of ImageFormat.
constexpr std::array<std::string_view, 7> kFormats{"nchw",   "nhwc",    "nchwxc", "ncxhwx",
                                                   "nchw8c", "nchw16c", "nc4hw4"};
constexpr std::array<Index, kFormats.size()> kFixedBlocks{0, 0, 0, 0, 8, 16, 4};

// In the order of to_options().
constexpr std::array kOptions{
    OptionSpec{"from", "The format of x", choice_value(ImageFormat::nchw), kFormats},
    OptionSpec{"to", "The format of y", choice_value(ImageFormat::nchw), kFormats},
    OptionSpec{"block", "The size of y's blocks, for nchwxc and ncxhwx", std::int64_t{0}},
    OptionSpec{"channels", "How many there are in a blocked x, without its padding",
               std::int64_t{0}}};

/// Where a format has its axes.
struct Format {
  Format(const Options& options, int position)
      : kind(choice_option<ImageFormat>(options, position)),
        name(kFormats.at(integer_option(options, position))),
        fixed_block(kFixedBlocks.at(integer_option(options, position))) {}

  [[nodiscard]] bool is_blocked() const { return kind > ImageFormat::nhwc; }

  /// The array's own axis for each of (batch, channels or blocks, spatial axes..., lanes).
  [[nodiscard]] Shape axes(int rank) const {
    Shape own;
    for (int axis = 0; axis < rank; ++axis) own.push_back(axis);
    if (kind == ImageFormat::nhwc) std::rotate(own.begin() + 1, own.end() - 1, own.end());
    if (kind == ImageFormat::ncxhwx || kind == ImageFormat::nc4hw4) std::swap(own[0], own[1]);
    return own;
  }

  template <class Void>
  [[nodiscard]] BasicChannelView<Void> image(const BasicView<Void>& array, Index channels) const {
    const BasicView<Void> storage = array.permute(axes(array.rank()));
    return is_blocked() ? BasicChannelView<Void>(storage, channels) : storage;
  }

  ImageFormat kind;
  std::string_view name;
  Index fixed_block;
};

/// (batch, channels, spatial axes...).
Shape image_shape(const Argument& x, const Options& options) {
  const Format from(options, 0);
  const Index channels = integer_option(options, 3);
  const int least = from.is_blocked() ? 3 : 2;
  if (x.shape.rank() < least) {
    fail(kOp, "{} has shape {}, but {} has at least {} axes", x.name, to_string(x.shape), from.name,
         least);
  }
  Shape shape = Layout(x.shape).permute(from.axes(x.shape.rank())).shape();
  if (!from.is_blocked()) {
    if (channels == 0 || channels == shape[1]) return shape;
    fail(kOp, "channels is {}, but {} has shape {}, and so {} as {}", channels, x.name,
         to_string(x.shape), shape[1], from.name);
  }
  const Index block = shape.back();
  if (block == 0 || (from.fixed_block > 0 && block != from.fixed_block)) {
    fail(kOp, "{} has shape {}, but {} has no blocks of {}", x.name, to_string(x.shape), from.name,
         block);
  }
  const Index most = Shape(shape[1], block).count();
  if (const Index fewest = std::max<Index>(most - block + 1, 0);
      channels < fewest || channels > most) {
    fail(kOp, "channels is {}, but must be from {} to {}, since {} is {} of shape {}", channels,
         fewest, most, x.name, from.name, to_string(x.shape));
  }
  return detail::unblocked_shape(shape, channels);
}

Geometry reorder_geometry(const Op&, std::span<const Argument> inputs, const Options& options) {
  const Format to(options, 1);
  const Index given = integer_option(options, 2);
  const bool is_open = to.is_blocked() && to.fixed_block == 0;
  if (is_open ? given < 1 : given != 0 && given != to.fixed_block) {
    fail(kOp, "block is {}, but {} {}", given, to.name,
         is_open ? "needs a positive one" : "has no such blocks");
  }
  Shape storage = image_shape(inputs[0], options);
  if (to.is_blocked()) storage = channel_blocks(storage, is_open ? given : to.fixed_block).shape();
  Shape y = storage;
  for (int axis = 0; const Index own : to.axes(y.rank()))
    y[static_cast<int>(own)] = storage[axis++];
  Geometry geometry;
  geometry.input_core_ranks = {inputs[0].shape.rank()};
  geometry.output_cores = {y};
  return geometry;
}

/// All but the channels.
std::vector<SplitAxis> reorder_axes(const Op&, std::span<const Argument> inputs,
                                    const Options& options) {
  const Shape image = image_shape(inputs[0], options);
  const Format to(options, 1);
  const Shape x_axes = Format(options, 0).axes(inputs[0].shape.rank());
  const Shape y_axes = to.axes(image.rank() + (to.is_blocked() ? 1 : 0));
  std::vector<SplitAxis> axes;
  for (int axis = 0; axis < image.rank(); ++axis) {
    if (axis == 1) continue;
    axes.push_back(
        {image[axis], {static_cast<int>(x_axes[axis])}, {static_cast<int>(y_axes[axis])}});
  }
  return axes;
}

Failures run_reorder(const Call& call, std::byte*) {
  const ConstChannelView x =
      Format(call.options, 0).image(call.inputs[0], integer_option(call.options, 3));
  // A copy within one device leaves the context as it is.
  reorder(const_cast<Context&>(call.ctx), x,
          Format(call.options, 1).image(call.outputs[0], x.shape()[1]));
  return {};
}

}  // namespace

const Op& reorder_op() {
  static constexpr std::array kInputs{OperandSpec{"x", ""}};
  static constexpr std::array kOutputs{OperandSpec{"y", ""}};
  constexpr Kernel kKernel{[](const Call&) { return std::size_t{0}; }, run_reorder};
  static const Op op{.name = kOp,
                     .summary = "Move the channels of images first, last or into blocks",
                     .inputs = kInputs,
                     .outputs = kOutputs,
                     .dtypes = kAllDTypes,
                     .options = kOptions,
                     .geometry = reorder_geometry,
                     .split_axes = reorder_axes,
                     .amend_example =
                         [](Example& example, std::int64_t count, std::int64_t size) {
                           example.inputs = {{count, size, std::min<Index>(size, 8), 5}};
                           example.options = to_options(ReorderOptions{.to = ImageFormat::nchw8c});
                         },
                     .cpu = kKernel,
                     .cuda = kKernel};
  return op;
}

Options to_options(const ReorderOptions& options) {
  return {{choice_value(options.from), choice_value(options.to), options.block, options.channels}};
}

void reorder(Context& ctx, const ConstView& x, const View& y, const ReorderOptions& options) {
  apply(ctx, reorder_op(), {&x, 1}, {&y, 1}, to_options(options));
}

Tensor reorder(Context& ctx, const ConstView& x, const ReorderOptions& options) {
  return apply(ctx, reorder_op(), {&x, 1}, to_options(options)).front();
}

}  // namespace shoal
