// Checks the operands of a call against its op, and hands it to the context's backend.

#include <algorithm>
#include <cstdint>

#include "shoal/op.hpp"
#include "shoal/split.hpp"
#include "src/backend.hpp"
#include "src/call.hpp"
#include "src/fail.hpp"
#include "src/overlap.hpp"

namespace shoal {
namespace {

const Kernel& kernel_for(const Context& ctx, const Op& op) {
  const Kernel& kernel = ctx.device().kind == DeviceKind::cpu ? op.cpu : op.cuda;
  if (kernel.run == nullptr) fail(op.name, "has no kernel for {}", to_string(ctx.device()));
  return kernel;
}

void check_outputs(const Call& call) {
  const Op& op = call.op;
  if (call.outputs.size() != op.outputs.size()) {
    fail(op.name, "has {} output{}, but got {}", op.outputs.size(),
         op.outputs.size() == 1 ? "" : "s", call.outputs.size());
  }
  for (int i = 0; i < std::ssize(op.outputs); ++i) {
    const View& output = call.outputs[i];
    check_form(op, {op.outputs[i].name, output.dtype(), output.shape()},
               call.geometry.output_dtypes[i], call.geometry.output_shape(i));
  }
  if (call.options.status) {
    if (!op.reports_status) fail(op.name, "cannot fail for a matrix, so it takes no status");
    const View& status = *call.options.status;
    check_form(op, {"status", status.dtype(), status.shape()}, DType::int32, call.geometry.batch);
  }
}

void check_pointer(const Context& ctx, std::string_view op, std::string_view name,
                   const ConstView& operand, bool may_be_host_scalar = false) {
  const bool by_value =
      may_be_host_scalar && operand.rank() == 0 && operand.device().kind == DeviceKind::cpu;
  if (!by_value && !ctx.device().can_access(operand.device())) {
    fail(op, "{} is on {}, but the context runs on {}", name, to_string(operand.device()),
         to_string(ctx.device()));
  }
  if (operand.count() == 0) return;
  if (operand.data() == nullptr) {
    fail(op, "{} has shape {}, but a null pointer", name, to_string(operand.shape()));
  }
  if (!by_value) ctx.backend().check_location(op, name, operand.data());
  const std::size_t alignment = size_of(operand.dtype()) / (is_complex(operand.dtype()) ? 2 : 1);
  if ((reinterpret_cast<std::uintptr_t>(operand.data()) & (alignment - 1)) != 0) {
    fail(op, "{} is {}, but its address is not a multiple of {}", name, name_of(operand.dtype()),
         alignment);
  }
}

void check_writable(const Context& ctx, std::string_view op, std::string_view name,
                    const ConstView& written) {
  if (may_overlap_itself(written.layout())) {
    fail(op, "the elements of {} overlap each other: it has shape {} and strides {}", name,
         to_string(written.shape()), to_string(written.strides()));
  }
  check_pointer(ctx, op, name, written);
}

/// Checks something that is written against the inputs and the first `earlier` outputs.
void check_written(const Call& call, const OperandSpec& spec, const ConstView& written,
                   std::size_t earlier) {
  const Op& op = call.op;
  check_writable(call.ctx, op.name, spec.name, written);
  for (int i = 0; i < std::ssize(call.inputs); ++i) {
    // Where there are no core axes, each element is read before its own result is written.
    const bool in_place = spec.in_place_of == i || (spec.in_place_of && spec.axes.empty() &&
                                                    call.geometry.input_core_ranks[i] == 0);
    if (in_place && is_same_memory(call.inputs[i], written)) continue;
    if (may_overlap(call.inputs[i], written)) {
      fail(op.name, "{0} overlaps {1}; it must be {2}separate from {1}", spec.name,
           op.inputs[i].name, in_place ? "exactly the same elements, or " : "");
    }
  }
  for (std::size_t i = 0; i < earlier; ++i) {
    if (may_overlap(call.outputs[i], written)) {
      fail(op.name, "{} overlaps {}", spec.name, op.outputs[i].name);
    }
  }
}

std::byte* check_and_acquire_workspace(Context& ctx, const Call& call) {
  check_outputs(call);
  check_memory(call);
  if (call.geometry.batch.count() == 0) return nullptr;
  return checked_workspace(ctx, call, kernel_for(ctx, call.op).workspace_size(call));
}

/// The first input's strides, on the axes of an output. An elementwise op follows its largest
/// input instead, since the first may be a scalar.
Strides order_of_input(const Op& op, std::span<const ConstView> inputs, const Options& options,
                       const Geometry& geometry, int output) {
  const int rank = geometry.batch.rank() + geometry.output_cores[output].rank();
  const bool is_elementwise = geometry.input_core_ranks[0] == 0;
  const ConstView& input =
      is_elementwise ? *std::ranges::max_element(inputs, {}, &ConstView::count) : inputs[0];
  const auto order_of = [&](int axis) {
    const bool has_order = axis >= 0 && axis < input.rank() && input.shape()[axis] > 1;
    return has_order ? input.strides()[axis] : 0;
  };
  const bool is_reduction = op.reducer != nullptr;
  const int shift = input.rank() - geometry.input_core_ranks[0] - geometry.batch.rank();
  Strides priority;
  for (int axis = 0; axis < rank; ++axis) {
    priority.push_back(is_reduction ? 0 : order_of(axis + shift));
  }
  if (!is_reduction) return priority;
  for (const SplitAxis& axis : split_axes(op, arguments_of(op, inputs), options)) {
    if (axis.outputs[output])
      priority[*axis.outputs[output]] = order_of(axis.inputs[0].value_or(-1));
  }
  return priority;
}

}  // namespace

void check_form(const Op& op, const Argument& given, DType dtype, const Shape& shape) {
  if (given.dtype != dtype) {
    fail(op.name, "{} is {}, but must be {}", given.name, name_of(given.dtype), name_of(dtype));
  }
  if (given.shape != shape) {
    fail(op.name, "{} has shape {}, but must have shape {}", given.name, to_string(given.shape),
         to_string(shape));
  }
}

void check_memory(const Call& call) {
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const OperandSpec& spec = call.op.inputs[i];
    check_pointer(call.ctx, call.op.name, spec.name, call.inputs[i], spec.may_be_host_scalar);
  }
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    check_written(call, call.op.outputs[i], call.outputs[i], i);
  }
  if (call.options.status) {
    check_written(call, {"status", ""}, *call.options.status, call.outputs.size());
  }
}

std::byte* checked_workspace(Context& ctx, const Call& call, std::size_t bytes) {
  std::byte* const workspace = ctx.acquire_workspace(call.op.name, bytes);
  if (ctx.has_supplied_workspace()) {
    const ConstView used(workspace, DType::uint8, Layout(Shape(bytes)), ctx.device());
    check_written(call, {"the workspace", ""}, used, call.outputs.size());
    if (call.options.status && may_overlap(*call.options.status, used)) {
      fail(call.op.name, "the workspace overlaps status");
    }
  }
  return workspace;
}

void check_destination(const Context& ctx, std::string_view op, const View& out,
                       const ConstView* source) {
  check_writable(ctx, op, "the output", out);
  if (source == nullptr) return;
  check_pointer(ctx, op, "the input", *source);
  if (may_overlap(*source, out)) fail(op, "the output overlaps the input");
}

std::vector<Tensor> allocate_outputs(const Context& ctx, const Op& op,
                                     std::span<const ConstView> inputs, const Options& options) {
  const Geometry geometry = describe(op, inputs, options);
  if (op.accumulates_with && scalar_option(options, *op.accumulates_with) != 0.0) {
    fail(op.name, "{} is not 0, but a new output has no old values for it to scale",
         op.options[*op.accumulates_with].name);
  }
  std::vector<Tensor> outputs;
  outputs.reserve(op.outputs.size());
  for (int i = 0; i < std::ssize(op.outputs); ++i) {
    const Strides order = order_of_input(op, inputs, options, geometry, i);
    outputs.emplace_back(ctx, geometry.output_dtypes[i],
                         Layout::packed_like(geometry.output_shape(i), order));
  }
  return outputs;
}

std::size_t workspace_size(const Context& ctx, const Op& op, std::span<const ConstView> inputs,
                           std::span<const View> outputs, const Options& options) {
  const Geometry geometry = describe(op, inputs, options);
  const Call call{op, ctx, inputs, outputs, options, geometry};
  check_outputs(call);
  if (geometry.batch.count() == 0) return 0;
  return Context::padded_workspace_size(kernel_for(ctx, op).workspace_size(call));
}

void prepare(Context& ctx, const Op& op, std::span<const ConstView> inputs,
             std::span<const View> outputs, const Options& options) {
  const Geometry geometry = describe(op, inputs, options);
  check_and_acquire_workspace(ctx, {op, ctx, inputs, outputs, options, geometry});
}

Failures try_apply(Context& ctx, const Op& op, std::span<const ConstView> inputs,
                   std::span<const View> outputs, const Options& options) {
  const Geometry geometry = describe(op, inputs, options);
  const Call call{op, ctx, inputs, outputs, options, geometry};
  std::byte* const workspace = check_and_acquire_workspace(ctx, call);
  if (geometry.batch.count() == 0) return {};
  return kernel_for(ctx, op).run(call, workspace);
}

void apply(Context& ctx, const Op& op, std::span<const ConstView> inputs,
           std::span<const View> outputs, const Options& options) {
  const Failures failures = try_apply(ctx, op, inputs, outputs, options);
  if (failures.count() > 0) {
    throw NumericalError(op, failures, describe(op, inputs, options).batch.count());
  }
}

std::vector<Tensor> apply(Context& ctx, const Op& op, std::span<const ConstView> inputs,
                          const Options& options) {
  std::vector<Tensor> outputs = allocate_outputs(ctx, op, inputs, options);
  const std::vector<View> views(outputs.begin(), outputs.end());
  shoal::apply(ctx, op, inputs, views, options);
  return outputs;
}

}  // namespace shoal
