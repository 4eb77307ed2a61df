// Takes each group of blocks through an op's own kernel: where it lies if it is a run, and
// otherwise in a packed copy.

#include <omp.h>

#include <algorithm>
#include <array>
#include <optional>

#include "solvers/blocks/move.hpp"
#include "solvers/blocks/tables.hpp"
#include "src/arena.hpp"
#include "src/backend.hpp"
#include "src/call.hpp"
#include "src/fail.hpp"
#include "src/overlap.hpp"

namespace shoal {
namespace {

/// Above this size kernels call BLAS, which may have threads of its own.
constexpr Index kLargestOnOneThread = 256;

/// Up to kMaxOperands views, which have no default constructor.
template <class ViewType, class Make>
std::array<ViewType, kMaxOperands> views_from(std::size_t count, const Make& make) {
  static_assert(kMaxOperands == 4);
  const ViewType first = make(0);
  const auto next = [&](std::size_t i) { return i < count ? ViewType(make(i)) : first; };
  return {first, next(1), next(2), next(3)};
}

class BlockCall {
 public:
  BlockCall(const Context& ctx, const BlockPlan& plan, const Op& op,
            std::span<const ConstView> inputs, std::span<const View> outputs,
            const Options& options)
      : ctx_(ctx),
        tables_(plan.tables()),
        op_(op),
        inputs_(inputs),
        outputs_(outputs),
        options_(options),
        on_cpu_(ctx.device().kind == DeviceKind::cpu) {
    check_shapes();
    for (const BlockGroup& group : tables_.distinct) {
      Arena measure(nullptr, kAlignment);
      with_call(group, measure,
                [&](const Call& call) { measure.take<std::byte>(kernel().workspace_size(call)); });
      std::size_t& bytes = is_shared_out(group) ? bytes_per_thread_ : bytes_alone_;
      bytes = std::max(bytes, measure.used());
    }
    // Waking a thread does not pay for less.
    constexpr Index kElementsPerThread = 16384;
    threads_ = static_cast<int>(std::clamp<Index>(plan.matrix_elements() / kElementsPerThread, 1,
                                                  on_cpu_ ? ctx.threads() : 1));
  }

  [[nodiscard]] std::size_t workspace_size() const {
    return std::max(threads_ * bytes_per_thread_, bytes_alone_);
  }

  /// `workspace` is given if it is the caller's.
  void check_memory(const std::optional<View>& workspace) const {
    const auto check = [&](const View& written, std::optional<int> in_place_of,
                           std::size_t earlier) {
      check_destination(ctx_, op_.name, written);
      for (int i = 0; i < std::ssize(inputs_); ++i) {
        if (in_place_of == i && is_same_memory(inputs_[i], written)) continue;
        check_destination(ctx_, op_.name, written, &inputs_[i]);
      }
      for (std::size_t i = 0; i < earlier; ++i) {
        if (may_overlap(outputs_[i], written))
          fail(op_.name, "{} overlaps other memory that is written", op_.outputs[i].name);
      }
    };
    for (std::size_t i = 0; i < outputs_.size(); ++i)
      check(outputs_[i], op_.outputs[i].in_place_of, i);
    if (options_.status) check(*options_.status, std::nullopt, outputs_.size());
    if (!workspace) return;
    check(*workspace, std::nullopt, outputs_.size());
    if (options_.status && may_overlap(*options_.status, *workspace))
      fail(op_.name, "the workspace overlaps status");
  }

  [[nodiscard]] Failures run(std::byte* workspace) const {
    Failures failures;
    for (const BlockGroup& group : tables_.groups) {
      if (threads_ == 1 || !is_shared_out(group)) failures.merge(run_group(group, workspace));
    }
    if (threads_ == 1) return failures;
#pragma omp parallel for num_threads(threads_) schedule(dynamic, 4)
    for (const BlockGroup& group : tables_.groups) {
      if (!is_shared_out(group)) continue;
      const Failures own = run_group(group, workspace + omp_get_thread_num() * bytes_per_thread_);
      if (own.count() == 0) continue;
#pragma omp critical(shoal_failures)
      failures.merge(own);
    }
    return failures;
  }

 private:
  [[nodiscard]] const Kernel& kernel() const { return on_cpu_ ? op_.cpu : op_.cuda; }
  [[nodiscard]] bool is_shared_out(const BlockGroup& group) const {
    return on_cpu_ && group.n <= kLargestOnOneThread;
  }
  static int core_rank(const OperandSpec& spec) { return static_cast<int>(spec.axes.size()); }

  static Shape shape_of(const BlockGroup& group, int core_rank) {
    return Shape{group.count, group.n, group.n}.axes(0, core_rank + 1);
  }

  void check_array(std::string_view name, const ConstView& array, int core_rank,
                   DType dtype) const {
    const Shape shape{tables_.offset(core_rank, std::ssize(tables_.blocks))};
    if (array.shape() != shape || array.dtype() != dtype) {
      fail(op_.name, "{} is {} of shape {}, but the plan's blocks need {} of shape {}", name,
           name_of(array.dtype()), to_string(array.shape()), name_of(dtype), to_string(shape));
    }
  }

  void check_shapes() const {
    const auto is_matrix_operand = [](const OperandSpec& spec) { return core_rank(spec) <= 2; };
    if (!(op_.reports_status || op_.accumulates_with) || kernel().run == nullptr ||
        !std::ranges::all_of(op_.inputs, is_matrix_operand)) {
      fail(op_.name, "does not take blocks");
    }
    if (tables_.offsets.device() != ctx_.device()) {
      fail(op_.name, "the plan is for {}, but the context runs on {}",
           to_string(tables_.offsets.device()), to_string(ctx_.device()));
    }
    if (outputs_.size() != op_.outputs.size())
      fail(op_.name, "has {} outputs, but got {}", op_.outputs.size(), outputs_.size());
    const BlockGroup example{.n = 2, .count = 1};
    SmallVector<Argument, kMaxOperands> arguments = arguments_of(op_, inputs_);
    for (int i = 0; i < arguments.size(); ++i) {
      check_array(op_.inputs[i].name, inputs_[i], core_rank(op_.inputs[i]), inputs_[i].dtype());
      arguments[i].shape = shape_of(example, core_rank(op_.inputs[i]));
    }
    const Geometry geometry = describe(op_, arguments, options_);
    for (int i = 0; i < std::ssize(outputs_); ++i) {
      const int rank = core_rank(op_.outputs[i]);
      if (geometry.output_shape(i) != shape_of(example, rank))
        fail(op_.name, "does not take blocks with these options");
      check_array(op_.outputs[i].name, outputs_[i], rank, geometry.output_dtypes[i]);
    }
    if (!options_.status) return;
    if (!op_.reports_status) fail(op_.name, "cannot fail for a matrix, so it takes no status");
    check_array("status", *options_.status, 0, DType::int32);
  }

  /// A group's part of an array, or room for its packed copy.
  View place(const BlockGroup& group, const ConstView& array, int core_rank, Arena& arena) const {
    const Index step = group.is_run ? array.strides()[0] : 1;
    const Index line = std::max<Index>(group.n, 1) * step;
    Strides strides{step};
    if (core_rank == 1) strides = {line, step};
    if (core_rank == 2) {
      const bool by_rows = tables_.order == MatrixOrder::row_major;
      strides = {line * std::max<Index>(group.n, 1), by_rows ? line : step, by_rows ? step : line};
    }
    const Layout layout(shape_of(group, core_rank), strides);
    const auto size = static_cast<Index>(size_of(array.dtype()));
    std::byte* data = bytes_of(array);
    if (!group.is_run) {
      data = arena.take<std::byte>(layout.count() * size);
    } else if (data != nullptr) {
      data += tables_.offset(core_rank, tables_.blocks[group.first]) * step * size;
    }
    return {data, array.dtype(), layout, ctx_.device()};
  }

  static std::byte* bytes_of(const ConstView& array) {
    return static_cast<std::byte*>(const_cast<void*>(array.data()));
  }

  /// Calls `body` with the uniform call for a group.
  template <class Body>
  void with_call(const BlockGroup& group, Arena& arena, const Body& body) const {
    const auto inputs = views_from<ConstView>(inputs_.size(), [&](std::size_t i) {
      return place(group, inputs_[i], core_rank(op_.inputs[i]), arena);
    });
    const auto outputs = views_from<View>(outputs_.size(), [&](std::size_t i) {
      const OperandSpec& spec = op_.outputs[i];
      // A copy can be overwritten, which halves the cache that a group takes.
      const bool reuses = !group.is_run && spec.in_place_of &&
                          inputs[*spec.in_place_of].dtype() == outputs_[i].dtype();
      if (!reuses) return place(group, outputs_[i], core_rank(spec), arena);
      const ConstView& copy = inputs[*spec.in_place_of];
      return View(bytes_of(copy), copy.dtype(), copy.layout(), copy.device());
    });
    Options options = options_;
    // Room is taken either way, so that the workspace does not depend on it.
    const ConstView no_status(nullptr, DType::int32, Layout(Shape{0}));
    const View status =
        place(group, options.status ? ConstView(*options.status) : no_status, 0, arena);
    if (options.status) options.status = status;
    const auto given = std::span(inputs).first(inputs_.size());
    const Geometry geometry = describe(op_, given, options);
    body(Call{op_, ctx_, given, std::span(outputs).first(outputs_.size()), options, geometry});
  }

  void move(const BlockGroup& group, const ConstView& array, const ConstView& copy,
            bool gathers) const {
    if (group.is_run || copy.count() == 0) return;
    const Index* const offsets = tables_.offsets.data_as<const Index>() +
                                 (copy.rank() - 1) * std::ssize(tables_.blocks) + group.first;
    const BlockMove job{bytes_of(array),
                        array.strides()[0],
                        offsets,
                        bytes_of(copy),
                        group.count,
                        copy.count() / group.count,
                        static_cast<int>(size_of(array.dtype())),
                        gathers};
    on_cpu_ ? cpu::move_blocks(job) : cuda::move_blocks(ctx_, job);
  }

  Failures run_group(const BlockGroup& group, std::byte* workspace) const {
    Arena arena(workspace, kAlignment);
    Failures failures;
    with_call(group, arena, [&](const Call& call) {
      for (std::size_t i = 0; i < inputs_.size(); ++i)
        move(group, inputs_[i], call.inputs[i], true);
      if (op_.accumulates_with && scalar_option(options_, *op_.accumulates_with) != 0.0) {
        move(group, outputs_[0], call.outputs[0], true);
      }
      failures = kernel().run(call, arena.take<std::byte>(0));
      for (std::size_t i = 0; i < outputs_.size(); ++i)
        move(group, outputs_[i], call.outputs[i], false);
      if (options_.status) move(group, *options_.status, *call.options.status, false);
    });
    failures.renumber([&](Index i) { return tables_.blocks[group.first + i]; });
    return failures;
  }

  const Context& ctx_;
  const BlockPlan::Tables& tables_;
  const Op& op_;
  std::span<const ConstView> inputs_;
  std::span<const View> outputs_;
  const Options& options_;
  bool on_cpu_;
  int threads_ = 1;
  /// For groups that the threads share out, and for those that run one at a time.
  std::size_t bytes_per_thread_ = 0;
  std::size_t bytes_alone_ = 0;
};

}  // namespace

std::size_t workspace_size(const Context& ctx, const BlockPlan& plan, const Op& op,
                           std::span<const ConstView> inputs, std::span<const View> outputs,
                           const Options& options) {
  return Context::padded_workspace_size(
      BlockCall(ctx, plan, op, inputs, outputs, options).workspace_size());
}

Failures try_apply(Context& ctx, const BlockPlan& plan, const Op& op,
                   std::span<const ConstView> inputs, std::span<const View> outputs,
                   const Options& options) {
  const BlockCall call(ctx, plan, op, inputs, outputs, options);
  std::byte* const workspace = ctx.acquire_workspace(op.name, call.workspace_size());
  std::optional<View> supplied;
  if (ctx.has_supplied_workspace())
    supplied.emplace(workspace, DType::uint8, Layout(Shape(call.workspace_size())), ctx.device());
  call.check_memory(supplied);
  return call.run(workspace);
}

void apply(Context& ctx, const BlockPlan& plan, const Op& op, std::span<const ConstView> inputs,
           std::span<const View> outputs, const Options& options) {
  const Failures failures = try_apply(ctx, plan, op, inputs, outputs, options);
  if (failures.count() > 0) throw NumericalError(op.name, failures, plan.count());
}

void inverse(Context& ctx, const BlockPlan& plan, const ConstView& a, const View& x,
             const InverseOptions& options) {
  shoal::apply(ctx, plan, inverse_op(), {&a, 1}, {&x, 1}, to_options(options));
}

void solve_vector(Context& ctx, const BlockPlan& plan, const ConstView& a, const ConstView& b,
                  const View& x, const SolveOptions& options) {
  shoal::apply(ctx, plan, solve_vector_op(), std::array{a, b}, {&x, 1}, to_options(options));
}

void matvec(Context& ctx, const BlockPlan& plan, const ConstView& a, const ConstView& x,
            const View& y, const MatvecOptions& options) {
  shoal::apply(ctx, plan, matvec_op(), std::array{a, x}, {&y, 1}, to_options(options));
}

}  // namespace shoal
