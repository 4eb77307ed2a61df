// From the inputs' dtypes and shapes to the geometry of a call.

#include <fmt/format.h>

#include <algorithm>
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
  if (count != op.inputs.size()) {
    fail(op.name, "takes {} input{}, but got {}", op.inputs.size(),
         op.inputs.size() == 1 ? "" : "s", count);
  }
}

void check_dtypes(const Op& op, std::span<const Argument> inputs) {
  for (const Argument& input : inputs) {
    if (std::ranges::find(op.dtypes, input.dtype) == op.dtypes.end()) {
      std::vector<std::string_view> names;
      for (const DType dtype : op.dtypes) names.push_back(name_of(dtype));
      fail(op.name, "{} is {}, but must be one of {}", input.name, name_of(input.dtype),
           fmt::join(names, ", "));
    }
    if (input.dtype != inputs[0].dtype) {
      fail(op.name, "{} is {} and {} is {}, but they must have one dtype", inputs[0].name,
           name_of(inputs[0].dtype), input.name, name_of(input.dtype));
    }
  }
}

}  // namespace

Geometry match_signature(const Op& op, std::span<const Argument> inputs,
                         std::span<const std::string_view> input_axes) {
  Geometry geometry;
  geometry.dtype = inputs[0].dtype;
  Bindings bindings;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    bind_core_axes(op, inputs[i], input_axes[i], bindings);
    geometry.input_core_ranks.push_back(static_cast<int>(input_axes[i].size()));
  }
  broadcast_batch(op, inputs, geometry);
  for (const OperandSpec& output : op.outputs) {
    Shape core;
    for (const char letter : output.axes) {
      core.push_back(std::ranges::find(bindings, letter, &Binding::letter)->extent);
    }
    geometry.output_cores.push_back(core);
  }
  return geometry;
}

Geometry describe(const Op& op, std::span<const Argument> inputs, const Options& options) {
  check_input_count(op, inputs.size());
  check_dtypes(op, inputs);
  check_options(op, options, inputs[0].dtype);
  if (op.geometry != nullptr) return op.geometry(op, inputs, options);
  SmallVector<std::string_view, kMaxOperands> axes;
  for (const OperandSpec& input : op.inputs) axes.push_back(input.axes);
  return match_signature(op, inputs, axes);
}

Geometry describe(const Op& op, std::span<const ConstView> inputs, const Options& options) {
  check_input_count(op, inputs.size());
  SmallVector<Argument, kMaxOperands> arguments;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    arguments.push_back({op.inputs[i].name, inputs[i].dtype(), inputs[i].shape()});
  }
  return describe(op, arguments, options);
}

}  // namespace shoal
