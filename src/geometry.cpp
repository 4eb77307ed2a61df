// From the inputs' dtypes and shapes to the geometry of a call.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "shoal/op.hpp"
#include "src/call.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

/// The extent that a letter of the signature stands for, and the input that fixed it.
struct Binding {
  char letter = 0;
  std::int64_t extent = 0;
  const Argument* source = nullptr;
};
using Bindings = SmallVector<Binding, 2 * kMaxOperands>;

void bind_core_axes(const Op& op, const Argument& input, std::string_view axes,
                    Bindings& bindings) {
  const int core_rank = static_cast<int>(axes.size());
  const int batch_rank = input.shape.rank() - core_rank;
  if (batch_rank < 0) {
    fail(op.name, "{} has shape {}, but needs at least {}: (..., {})", input.name,
         to_string(input.shape), core_rank == 1 ? "1 axis" : fmt::format("{} axes", core_rank),
         fmt::join(axes, ", "));
  }
  for (int i = 0; i < core_rank; ++i) {
    const std::int64_t extent = input.shape[batch_rank + i];
    const Binding* bound = std::ranges::find(bindings, axes[i], &Binding::letter);
    if (bound == bindings.end()) {
      bindings.push_back({axes[i], extent, &input});
    } else if (bound->extent != extent && bound->source == &input) {
      fail(op.name, "{} has shape {}, but its matrices must be square", input.name,
           to_string(input.shape));
    } else if (bound->extent != extent) {
      const char* matrix_axis = i == 0 ? "rows" : "columns";
      fail(op.name, "{0} has shape {1}, but {2} is {3}, so {0} needs {4} {5}", input.name,
           to_string(input.shape), bound->source->name, to_string(bound->source->shape),
           bound->extent, core_rank == 1 ? "elements per vector" : matrix_axis);
    }
  }
}

void broadcast_batch(const Op& op, std::span<const Argument> inputs, Geometry& geometry) {
  const auto batch_rank = [&](int i) {
    return inputs[i].shape.rank() - geometry.input_core_ranks[i];
  };
  int rank = 0;
  for (int i = 0; i < std::ssize(inputs); ++i) rank = std::max(rank, batch_rank(i));
  for (int axis = 0; axis < rank; ++axis) {
    std::int64_t extent = 1;
    int source = 0;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      const int own_axis = axis - (rank - batch_rank(i));
      if (own_axis < 0 || inputs[i].shape[own_axis] == 1) continue;
      if (extent != 1 && extent != inputs[i].shape[own_axis]) {
        fail(op.name, "{} has shape {} and {} has shape {}: batch axes {} and {} do not broadcast",
             inputs[source].name, to_string(inputs[source].shape), inputs[i].name,
             to_string(inputs[i].shape),
             to_string(inputs[source].shape.axes(0, batch_rank(source))),
             to_string(inputs[i].shape.axes(0, batch_rank(i))));
      }
      extent = inputs[i].shape[own_axis];
      source = i;
    }
    geometry.batch.push_back(extent);
  }
}

void check_input_count(const Op& op, std::size_t count) {
  const std::size_t most = op.inputs.size();
  const auto least = static_cast<std::size_t>(required_inputs(op));
  if (count < least || count > most) {
    fail(op.name, "takes {}{} input{}, but got {}",
         least < most ? fmt::format("{} to ", least) : "", most, most == 1 ? "" : "s", count);
  }
}

void check_dtype(const Op& op, const Argument& input, std::span<const DType> allowed) {
  if (std::ranges::find(allowed, input.dtype) != allowed.end()) return;
  std::vector<std::string_view> names;
  for (const DType dtype : allowed) names.push_back(name_of(dtype));
  fail(op.name, "{} is {}, but must be {}{}", input.name, name_of(input.dtype),
       names.size() > 1 ? "one of " : "", fmt::join(names, ", "));
}

/// Returns the call's dtype.
DType check_dtypes(const Op& op, std::span<const Argument> inputs, const Options& options) {
  const Argument* first = nullptr;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const Argument& input = inputs[i];
    const std::span<const DType> own = own_dtypes(op, i, options);
    check_dtype(op, input, own.empty() ? op.dtypes : own);
    if (!own.empty()) continue;
    if (first == nullptr) first = &input;
    if (input.dtype != first->dtype) {
      fail(op.name, "{} is {} and {} is {}, but they must have one dtype", first->name,
           name_of(first->dtype), input.name, name_of(input.dtype));
    }
  }
  return first == nullptr ? inputs[0].dtype : first->dtype;
}

Geometry match_own_signature(const Op& op, std::span<const Argument> inputs) {
  SmallVector<std::string_view, kMaxOperands> axes;
  for (const OperandSpec& input : op.inputs) axes.push_back(input.axes);
  return match_signature(op, inputs, axes);
}

}  // namespace

Geometry match_signature(const Op& op, std::span<const Argument> inputs,
                         std::span<const std::string_view> input_axes) {
  Geometry geometry;
  Bindings bindings;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    bind_core_axes(op, inputs[i], input_axes[i], bindings);
    geometry.input_core_ranks.push_back(static_cast<int>(input_axes[i].size()));
    geometry.input_axes.push_back(input_axes[i]);
  }
  broadcast_batch(op, inputs, geometry);
  for (const OperandSpec& output : op.outputs) {
    Shape core;
    for (const char letter : output.axes) {
      const Binding* bound = std::ranges::find(bindings, letter, &Binding::letter);
      core.push_back(bound == bindings.end() ? 0 : bound->extent);
    }
    geometry.output_cores.push_back(core);
  }
  return geometry;
}

int required_inputs(const Op& op) {
  return static_cast<int>(std::ranges::count(op.inputs, false, &OperandSpec::is_optional));
}

std::span<const DType> own_dtypes(const Op& op, int input, const Options& options) {
  static constexpr std::array kQuantized{DType::int8, DType::uint8};
  const OperandSpec& spec = op.inputs[input];
  if (spec.dtype) return {&*spec.dtype, 1};
  if (spec.quantized_with && is_given(options, *spec.quantized_with)) return kQuantized;
  return {};
}

Example example_of(const Op& op, std::int64_t count, std::int64_t size) {
  Example example{{}, default_options(op)};
  for (const OperandSpec& input : op.inputs) {
    Shape shape{count, size};
    while (shape.rank() <= std::ssize(input.axes)) shape.push_back(size);
    example.inputs.push_back(shape);
  }
  if (op.amend_example != nullptr) op.amend_example(example, count, size);
  return example;
}

Geometry describe(const Op& op, std::span<const Argument> inputs, const Options& options) {
  check_input_count(op, inputs.size());
  check_option_count(op, options);
  const DType dtype = check_dtypes(op, inputs, options);
  check_options(op, options, dtype);
  Geometry geometry =
      op.geometry != nullptr ? op.geometry(op, inputs, options) : match_own_signature(op, inputs);
  geometry.dtype = dtype;
  for (const OperandSpec& output : op.outputs.subspan(geometry.output_dtypes.size())) {
    geometry.output_dtypes.push_back(
        output.dtype.value_or(output.is_real ? real_of(dtype) : dtype));
  }
  return geometry;
}

SmallVector<Argument, kMaxOperands> arguments_of(const Op& op, std::span<const ConstView> inputs) {
  check_input_count(op, inputs.size());
  SmallVector<Argument, kMaxOperands> arguments;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    arguments.push_back({op.inputs[i].name, inputs[i].dtype(), inputs[i].shape()});
  }
  return arguments;
}

Geometry describe(const Op& op, std::span<const ConstView> inputs, const Options& options) {
  return describe(op, arguments_of(op, inputs), options);
}

}  // namespace shoal
