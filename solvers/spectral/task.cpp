#include "solvers/spectral/task.hpp"

#include <algorithm>
#include <limits>

#include "shoal/qr.hpp"
#include "solvers/spectral/kernels.hpp"
#include "src/fail.hpp"

namespace shoal::spectral {
namespace {

Kind kind_of(const Op& op) {
  if (op.name.starts_with("eig")) return Kind::eigh;
  if (op.name.starts_with("svd")) return Kind::svd;
  return op.name == "qr" ? Kind::qr : Kind::lstsq;
}

/// LAPACK and cuSOLVER count a matrix's elements, and several times that of workspace, in an int.
void check_size(const Op& op, const Shape& core) {
  constexpr Index kMostElements = Index{1} << 28;
  const Index rows = core.rank() > 0 ? std::max<Index>(core[0], 1) : 1;
  const Index cols = core.rank() > 1 ? std::max<Index>(core[1], 1) : 1;
  if (rows <= kMostElements / cols) return;
  fail(op.name, "a matrix may have at most {} elements, but one here has shape {}", kMostElements,
       to_string(core));
}

void check_rcond(const Op& op, const Options& options) {
  if (!is_given(options, 0)) return;
  const std::complex<double> rcond = scalar_option(options, 0);
  if (rcond.imag() == 0 && rcond.real() >= 0 && rcond.real() < 1) return;
  fail(op.name, "got {}, but it must be real, at least 0 and less than 1",
       option_text(op.options[0], options.values[0]));
}

Geometry geometry_of(const Op& op, std::span<const Argument> inputs, const Options& options) {
  SmallVector<std::string_view, kMaxOperands> axes;
  for (const OperandSpec& input : op.inputs) axes.push_back(input.axes);
  Geometry geometry = match_signature(op, inputs, axes);
  const Shape& a = inputs[0].shape;
  const Index m = a[a.rank() - 2];
  const Index n = a.back();
  const Index order = std::min(m, n);
  auto& cores = geometry.output_cores;
  if (op.name == "qr") {
    const auto mode = choice_option<QrMode>(options, 0);
    const Index inner = mode == QrMode::complete ? m : order;
    cores[0][1] = mode == QrMode::r ? 0 : inner;
    cores[1][0] = inner;
  } else if (op.name == "svd") {
    const bool full = choice_option<bool>(options, 0);
    cores[0][1] = full ? m : order;
    cores[1][0] = order;
    cores[2][0] = full ? n : order;
  } else if (kind_of(op) != Kind::eigh) {
    cores[cores.size() - 1][0] = order;
  }
  if (kind_of(op) == Kind::lstsq) check_rcond(op, options);
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const Shape& shape = inputs[i].shape;
    check_size(op, shape.axes(shape.rank() - geometry.input_core_ranks[i], shape.rank()));
  }
  for (const Shape& core : cores) check_size(op, core);
  return geometry;
}

}  // namespace

Op describe_op(std::string_view name, std::string_view summary, std::span<const OperandSpec> inputs,
               std::span<const OperandSpec> outputs, std::span<const OptionSpec> options) {
  return {.name = name,
          .summary = summary,
          .inputs = inputs,
          .outputs = outputs,
          .dtypes = kFloatingDTypes,
          .options = options,
          .reports_status = true,
          .geometry = geometry_of,
          .cpu = cpu::spectral_kernel(),
          .cuda = cuda::spectral_kernel()};
}

Task task_of(const Call& call) {
  const Shape& a = call.inputs[0].shape();
  const auto& cores = call.geometry.output_cores;
  Task task{kind_of(call.op), static_cast<int>(a[a.rank() - 2]), static_cast<int>(a.back())};
  task.transposed = task.is_singular_value_problem() && task.rows < task.cols;
  if (task.transposed) std::swap(task.rows, task.cols);
  task.upper = task.kind == Kind::eigh && flag_option(call.options, 0);
  if (cores.size() == 1) {
    task.values = 0;
  } else if (task.kind == Kind::eigh) {
    task.values = 0;
    task.first = 1;
    task.left_cols = task.cols;
  } else if (task.kind == Kind::qr) {
    task.first = 0;
    task.second = 1;
    task.left_cols = static_cast<int>(cores[0][1]);
  } else if (task.kind == Kind::svd) {
    task.first = 0;
    task.values = 1;
    task.second = 2;
    task.left_cols = static_cast<int>(task.transposed ? cores[2][0] : cores[0][1]);
    task.right_cols = task.cols;
  } else {
    task.first = 0;
    task.values = 3;
    task.left_cols = task.right_cols = task.cols;
    task.sides = cores[0].rank() == 2 ? static_cast<int>(cores[0][1]) : 1;
    const bool single = real_of(call.geometry.dtype) == DType::float32;
    // The limit keeps a matrix of ten million rows in single precision from having rank 0.
    const double usual = std::min(task.rows * (single ? kEpsilon<float> : kEpsilon<double>), 0.5);
    const double rcond = is_given(call.options, 0) ? scalar_option(call.options, 0).real() : usual;
    // LAPACK takes 0 and 1 for "machine epsilon", so neither may come of rounding.
    task.rcond =
        single ? std::clamp<double>(rcond, std::numeric_limits<float>::min(), 1 - kEpsilon<float>)
               : std::max(rcond, std::numeric_limits<double>::min());
  }
  return task;
}

}  // namespace shoal::spectral
