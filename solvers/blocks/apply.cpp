// Takes each group of blocks through an op's own kernel: where it lies if it is a run or the kernel
// takes tables of offsets, and otherwise in a packed copy.

#include <omp.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "solvers/blocks/move.hpp"
#include "solvers/blocks/ops.hpp"
#include "solvers/blocks/products.hpp"
#include "solvers/blocks/tables.hpp"
#include "solvers/cpu/kernels.hpp"
#include "solvers/cpu/own_size.hpp"
#include "solvers/matmul_options.hpp"
#include "src/arena.hpp"
#include "src/backend.hpp"
#include "src/call.hpp"
#include "src/fail.hpp"
#include "src/overlap.hpp"

namespace shoal {
namespace {

/// On a CPU, blocks above this size are worth a call each, and are then not copied.
constexpr Index kLargestCopied = 40;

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
    choose_route();
    for (const BlockGroup& group : tables_.distinct) {
      if (is_walked(group)) continue;
      Arena measure(nullptr, kAlignment);
      const BlockGroup longest = piece_of(group, 0);
      with_call(longest, measure, [&](const Call& call) {
        const cpu::OffsetTables offsets = offsets_of(longest);
        measure.take<std::byte>(is_listed(group)
                                    ? cpu::batch_workspace_size(call, planner_, &offsets)
                                    : kernel().workspace_size(call));
      });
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
    if (planner_ != nullptr && options_.status) clear_statuses();
    for (const BlockGroup& group : tables_.groups) {
      if (!is_shared_out(group)) failures.merge(run_group(group, workspace));
    }
    // Where groups are few, each is cut so that all threads get several parts.
    const Index wanted = threads_ == 1 ? 1 : Index{8} * threads_;
    const Index groups = std::ssize(tables_.groups);
    const Index parts = ceil_div(wanted, std::max<Index>(groups, 1));
    const auto run_task = [&](Index task, int thread) {
      if (walks_) {
        multiply_in_order(task, wanted);
        return Failures();
      }
      const BlockGroup& group = tables_.groups[task / parts];
      const Index most =
          round_up(ceil_div(group.count, parts), group.n > kLargestCopied ? 1 : kMostLanes);
      if (!is_shared_out(group)) return Failures();
      return run_group(group.part(task % parts * most, most),
                       workspace + thread * bytes_per_thread_);
    };
    const Index tasks = walks_ ? wanted : groups * parts;
    if (threads_ == 1) {
      for (Index task = 0; task < tasks; ++task) failures.merge(run_task(task, 0));
      return failures;
    }
    // Neighbouring groups share cache lines, so they go to one thread.
#pragma omp parallel for num_threads(threads_) schedule(dynamic, std::max<Index>(tasks / wanted, 1))
    for (Index task = 0; task < tasks; ++task) {
      const Failures own = run_task(task, omp_get_thread_num());
      if (own.count() == 0) continue;
#pragma omp critical(shoal_failures)
      failures.merge(own);
    }
    return failures;
  }

 private:
  [[nodiscard]] const Kernel& kernel() const { return on_cpu_ ? op_.cpu : op_.cuda; }
  [[nodiscard]] bool is_shared_out(const BlockGroup& group) const {
    return on_cpu_ && group.n <= (planner_ != nullptr ? cpu::kMaxOwnFactor : kLargestOwnBlock);
  }
  [[nodiscard]] bool is_walked(const BlockGroup& group) const {
    return walks_ && is_shared_out(group);
  }
  [[nodiscard]] bool is_listed(const BlockGroup& group) const {
    return planner_ != nullptr && is_shared_out(group) && group.n > 0;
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
    if (!takes_blocks(op_) || kernel().run == nullptr) {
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

  void choose_route() {
    const auto is_dense = [](const ConstView& array) { return array.strides()[0] == 1; };
    if (!on_cpu_ || !std::ranges::all_of(inputs_, is_dense) ||
        !std::ranges::all_of(outputs_, is_dense)) {
      return;
    }
    if (&op_ == &inverse_op()) planner_ = cpu::inverse_planner(ctx_.instruction_set());
    if (&op_ == &solve_vector_op()) planner_ = cpu::solve_planner(ctx_.instruction_set());
    if (&op_ != &matvec_op()) return;
    // With an alpha that is 0 in the dtype, the factors must not be read. Runs are faster in lanes.
    const std::complex<float> alpha(matmul_options(options_).alpha);
    walks_ = alpha != 0.0F && tables_.elements_in_long_runs < inputs_[0].count() / 8 * 7;
  }

  /// The next blocks of a group for one call of the kernel. A packed copy stays in the cache.
  [[nodiscard]] BlockGroup piece_of(const BlockGroup& group, Index done) const {
    // A call on more would start threads of its own.
    const bool is_whole = !on_cpu_ || is_listed(group) || (group.is_run && ctx_.threads() == 1);
    if (is_whole) return group;
    if (group.n > kLargestCopied) return {group.n, group.first + done, 1, true};
    const Index elements = std::max<Index>(group.n * group.n, 4);
    return group.part(done, round_up(ceil_div<Index>(8192, elements), kMostLanes));
  }

  /// From a group on, on the plan's device.
  [[nodiscard]] std::span<const Index> offsets_from(const BlockGroup& group, int core_rank) const {
    const std::size_t count = tables_.blocks.size();
    return std::span(tables_.offsets.data_as<const Index>() + core_rank * count, count)
        .subspan(group.first);
  }

  [[nodiscard]] cpu::OffsetTables offsets_of(const BlockGroup& group) const {
    cpu::OffsetTables tables;
    if (group.is_run) return tables;
    std::size_t position = 0;
    for (const auto& specs : {op_.inputs, op_.outputs}) {
      for (const OperandSpec& spec : specs)
        tables[position++] = offsets_from(group, core_rank(spec));
    }
    return tables;
  }

  /// A group's part of an array, or room for its packed copy.
  View place(const BlockGroup& group, const ConstView& array, int core_rank, Arena& arena) const {
    const bool has_table = !group.is_run && is_listed(group) && core_rank > 0;
    const Index step = group.is_run ? array.strides()[0] : 1;
    const Index line = std::max<Index>(group.n, 1) * step;
    Strides strides{step};
    if (core_rank == 1) strides = {line, step};
    if (core_rank == 2) {
      const bool by_rows = tables_.order == MatrixOrder::row_major;
      strides = {line * std::max<Index>(group.n, 1), by_rows ? line : step, by_rows ? step : line};
    }
    if (has_table) strides[0] *= 3;  // Not used, but must not look packed.
    const Layout layout(shape_of(group, core_rank), strides);
    const auto size = static_cast<Index>(size_of(array.dtype()));
    std::byte* data = bytes_of(array);
    if (!group.is_run && !has_table) {
      data = arena.take<std::byte>(layout.count() * size);
    } else if (data != nullptr) {
      // On a CPU this entry has been prefetched.
      const Index offset = on_cpu_ ? offsets_from(group, core_rank).front()
                                   : tables_.offset(core_rank, tables_.blocks[group.first]);
      data += offset * step * size;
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
      const bool reuses = !group.is_run && !is_listed(group) && spec.in_place_of &&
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
    const BlockMove job{bytes_of(array),
                        array.strides()[0],
                        offsets_from(group, copy.rank() - 1).data(),
                        bytes_of(copy),
                        group.count,
                        copy.count() / group.count,
                        static_cast<int>(size_of(array.dtype())),
                        gathers};
    on_cpu_ ? cpu::move_blocks(job) : cuda::move_blocks(ctx_, job);
  }

  /// After this, only the statuses of listed groups with a failure need scattering.
  void clear_statuses() const {
    auto* const statuses = static_cast<std::int32_t*>(options_.status->data());
    const Index stride = options_.status->strides()[0];
    const Index count = options_.status->count();
#pragma omp parallel for num_threads(threads_) if (threads_ > 1)
    for (Index block = 0; block < count; ++block) statuses[block * stride] = Status::ok;
  }

  /// One of `shares` that have about the same number of elements.
  void multiply_in_order(Index share, Index shares) const {
    const std::vector<Index>& offsets = tables_.matrix_offsets;
    const auto first_of = [&](Index i) {
      const Index element = std::min(ceil_div(offsets.back(), shares) * i, offsets.back());
      return std::ranges::lower_bound(offsets, element) - offsets.begin();
    };
    cpu::multiply_blocks(ctx_.instruction_set(),
                         {tables_, inputs_[0], inputs_[1], outputs_[0], matmul_options(options_),
                          first_of(share), first_of(share + 1)});
  }

  Failures run_listed(const BlockGroup& group, const Call& call, std::byte* workspace) const {
    const cpu::OffsetTables offsets = offsets_of(group);
    const Failures failures = cpu::run_batch(call, planner_, workspace, &offsets);
    if (!options_.status || group.is_run) return failures;
    const auto* const statuses = static_cast<const std::int32_t*>(call.options.status->data());
    if (std::reduce(statuses, statuses + group.count) != Status::ok)
      move(group, *options_.status, *call.options.status, false);
    return failures;
  }

  Failures run_copied(const BlockGroup& group, const Call& call, std::byte* workspace) const {
    for (std::size_t i = 0; i < inputs_.size(); ++i) move(group, inputs_[i], call.inputs[i], true);
    if (op_.accumulates_with && scalar_option(options_, *op_.accumulates_with) != 0.0) {
      move(group, outputs_[0], call.outputs[0], true);
    }
    const Failures failures = kernel().run(call, workspace);
    for (std::size_t i = 0; i < outputs_.size(); ++i)
      move(group, outputs_[i], call.outputs[i], false);
    if (options_.status) move(group, *options_.status, *call.options.status, false);
    return failures;
  }

  Failures run_group(const BlockGroup& group, std::byte* workspace) const {
    Failures failures;
    for (Index done = 0; done < group.count;) {
      const BlockGroup piece = piece_of(group, done);
      Arena arena(workspace, kAlignment);
      with_call(piece, arena, [&](const Call& call) {
        std::byte* const rest = arena.take<std::byte>(0);
        Failures own =
            is_listed(piece) ? run_listed(piece, call, rest) : run_copied(piece, call, rest);
        own.renumber([&](Index i) { return tables_.blocks[piece.first + i]; });
        failures.merge(own);
      });
      done += piece.count;
    }
    return failures;
  }

  const Context& ctx_;
  const BlockPlan::Tables& tables_;
  const Op& op_;
  std::span<const ConstView> inputs_;
  std::span<const View> outputs_;
  const Options& options_;
  bool on_cpu_;
  /// The op's CPU kernel, if it takes the blocks from a table.
  cpu::Planner planner_ = nullptr;
  /// Whether the op is a matvec that takes the blocks in their order in memory.
  bool walks_ = false;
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
  if (failures.count() > 0) throw NumericalError(op, failures, plan.count());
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
