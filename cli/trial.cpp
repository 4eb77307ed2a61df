#include "cli/trial.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "cli/equations.hpp"
#include "cli/residual.hpp"
#include "distributed/agreement.hpp"
#include "shoal/catalogue.hpp"
#include "shoal/distributed.hpp"
#include "shoal/random.hpp"
#include "shoal/split.hpp"
#include "src/npy/scalar_type.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {
namespace {

constexpr std::string_view kOp = "trial";

/// The axis along which each input is split: the first that is not reduced, if it leads them all.
std::optional<SplitAxis> axis_to_share(const Op& op, std::span<const Argument> inputs,
                                       const Options& options) {
  for (const SplitAxis& axis : split_axes(op, inputs, options)) {
    const bool leads =
        std::ranges::all_of(axis.inputs, [](auto own) { return own.value_or(0) == 0; });
    if (leads && !axis.is_reduced) return axis;
  }
  return std::nullopt;
}

/// `rows` is packed row-major, and of any dtype.
void fill_randomly(Context& host, const View& rows, std::uint64_t seed, Index first_row) {
  if (rows.count() == 0) return;
  const Index count = rows.rank() == 0 ? 1 : rows.shape()[0];
  const Layout layout(Shape{count, 1, rows.count() / count});
  if (is_floating(rows.dtype())) return random_uniform(host, rows.with(layout), {seed, first_row});
  const Tensor values(host, DType::float64, layout);
  random_uniform(host, values, {seed, first_row});
  const std::span numbers(values.data_as<double>(), static_cast<std::size_t>(values.count()));
  const npy::ScalarType type = npy::scalar_type_of(rows.dtype());
  for (double& number : numbers) {
    number = std::floor(100 * number);
    if (type.kind != npy::Kind::signed_integer) number = std::max(number, 0.0);
  }
  static_cast<void>(npy::store_integers(numbers, type, static_cast<std::byte*>(rows.data())));
}

/// Products of invertible matrices with their adjoints.
Tensor random_definite(Context& host, const Tensor& like, double condition,
                       const RandomOptions& random) {
  random_invertible(host, like, std::sqrt(condition), random);
  return matmul(host, like, like, {.transform_b = Transform::adjoint});
}

}  // namespace

std::vector<Argument> example_arguments(const TrialSpec& spec, const Example& example) {
  std::vector<Argument> arguments;
  for (int i = 0; i < example.inputs.size(); ++i) {
    const std::span<const DType> own = own_dtypes(*spec.op, i, example.options);
    static_cast<void>(example.inputs[i].count());  // Refuses too many elements.
    arguments.push_back(
        {spec.op->inputs[i].name, own.empty() ? spec.dtype : own[0], example.inputs[i]});
  }
  return arguments;
}

std::vector<Tensor> random_inputs(Context& host, const TrialSpec& spec,
                                  std::span<const Argument> arguments,
                                  std::span<const Index> first_rows) {
  const Op& op = *spec.op;
  const Equation* const equation = equation_of(op, default_options(op));
  Source source = op.inputs[0].axes == "nn" ? Source::invertible : Source::anything;
  if (equation != nullptr) source = equation->source;
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Tensor& input = inputs.emplace_back(host, arguments[i].dtype, arguments[i].shape);
    if (i > 0 || source == Source::anything)
      fill_randomly(host, input, spec.seed + i, first_rows[i]);
  }
  const RandomOptions random{spec.seed, first_rows[0]};
  if (source == Source::definite || source == Source::cholesky) {
    inputs[0] = random_definite(host, inputs[0], spec.condition, random);
  } else if (source != Source::anything) {
    random_invertible(host, inputs[0], spec.condition, random);
  }
  if (source == Source::cholesky || source == Source::lu) {
    const Op& factor = find_op(source == Source::lu ? "lu" : "cholesky");
    std::ranges::copy(
        shoal::apply(host, factor, {&inputs[0].const_view(), 1}, default_options(factor)),
        inputs.begin());
  }
  return inputs;
}

Tensor to_host(Context& ctx, const ConstView& array) {
  Tensor host(Context(), array.dtype(), array.shape());
  copy(ctx, array, host);
  ctx.synchronize();
  return host;
}

Trial::Trial(const Communicator& comm, const TrialSpec& spec) : comm_(comm), op_(*spec.op) {
  Context& ctx = comm.context();
  std::optional<SplitAxis> shared;
  std::vector<Tensor> parts;
  agree(comm, kOp, "generating", [&] {
    const Example example = example_of(op_, spec.count, spec.size);
    options_ = example.options;
    std::vector<Argument> arguments = example_arguments(spec, example);
    shared = axis_to_share(op_, arguments, options_);
    std::vector<Index> first_rows(arguments.size());
    for (int i = 0; shared && i < std::ssize(arguments); ++i) {
      if (!shared->inputs[i]) continue;
      const Distribution shares = Distribution::balanced(0, shared->extent, comm.size());
      first_rows[i] = shares.first(comm.rank());
      arguments[i].shape[0] = shares.count(comm.rank());
    }
    Context host({.threads = ctx.threads()});
    originals_ = random_inputs(host, spec, arguments, first_rows);
    for (const Tensor& original : originals_) {
      const Shape& shape = original.shape();
      if (!spec.is_interleaved && ctx.device() == original.device()) {
        parts.push_back(original);
        continue;
      }
      const Layout layout = spec.is_interleaved ? Layout::column_major(shape) : Layout(shape);
      copy(ctx, original, parts.emplace_back(ctx, original.dtype(), layout));
    }
    ctx.synchronize();
  });
  for (int i = 0; i < std::ssize(parts); ++i) {
    inputs_.push_back(shared && shared->inputs[i] ? Sharded::from_local(comm, parts[i])
                                                  : Sharded::replicated(comm, parts[i]));
  }
  // The allocating form would lose its outputs if a matrix failed.
  agree(comm, kOp, "allocating", [&] {
    parts =
        allocate_outputs(ctx, op_, std::vector<ConstView>(parts.begin(), parts.end()), options_);
  });
  for (int i = 0; i < std::ssize(parts); ++i) {
    outputs_.push_back(shared ? Sharded::from_local(comm, parts[i], shared->outputs[i].value())
                              : Sharded::replicated(comm, parts[i]));
  }
}

void Trial::run() {
  try {
    shoal::apply(op_, inputs_, outputs_, options_);
  } catch (const NumericalError& error) {
    failures_ = error.failures();
  }
  // A run ends when its slowest rank does.
  if (comm_.context().device().kind == DeviceKind::cpu && comm_.size() == 1) return;
  agree(comm_, kOp, "waiting", [&] { comm_.context().synchronize(); });
}

double Trial::worst_residual() const {
  double own = 0;
  agree(comm_, kOp, "checking", [&] {
    std::vector<Tensor> results;
    results.reserve(outputs_.size());
    for (const Sharded& output : outputs_)
      results.push_back(to_host(comm_.context(), output.local()));
    own = cli::worst_residual(
        {op_, options_, {originals_.begin(), originals_.end()}, {results.begin(), results.end()}});
  });
  return std::ranges::max(from_every_rank(comm_, kOp, own));
}

double Trial::bytes() const {
  double bytes = 0;
  for (const auto* const tensors : {&inputs_, &outputs_}) {
    for (const Sharded& tensor : *tensors) {
      bytes += static_cast<double>(tensor.shape().count() * size_of(tensor.dtype()));
    }
  }
  return bytes;
}

}  // namespace shoal::cli
