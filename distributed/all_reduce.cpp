// An all-reduce is plans and the library's own elementwise kernels. So NaN propagates and complex
// numbers add on every transport, and the order of a sum depends only on the number of ranks.

#include "distributed/all_reduce.hpp"

#include <fmt/format.h>

#include <array>

#include "distributed/agreement.hpp"
#include "distributed/checks.hpp"
#include "distributed/exchange.hpp"
#include "distributed/transfer.hpp"
#include "distributed/wire_order.hpp"
#include "shoal/distributed/collectives.hpp"
#include "src/fail.hpp"
#include "src/overlap.hpp"
#include "src/scalar.hpp"

namespace shoal {
namespace {

/// The plans for a run of `count` elements, which is at most one message.
class Run {
 public:
  Run(const Communicator& comm, DType dtype, Index count)
      : levels_(plan_reduction(count, comm.size(), comm.rank())),
        spread_(plan_move(traffic_of(comm, dtype, Layout(Shape{count})),
                          reduced_pieces(count, comm.size()), Distribution::replicated(),
                          comm.rank())),
        count_(count) {}

  [[nodiscard]] Index count() const { return count_; }

  /// The most elements that a level receives.
  [[nodiscard]] static Index table_size(Index count) { return count + kReductionRadix; }

  /// Calls `exchange` for each level and then for the all-gather, and `merge` after each level.
  /// The tensors have one axis. `total` may be `own`.
  template <class OnExchange, class OnMerge>
  void walk(const Tensor& own, const Tensor& total, const Tensor& table, const OnExchange& exchange,
            const OnMerge& merge) const {
    const Strides by_rows{2, 1};
    const Tensor* current = &own;
    for (const auto& [step, held, wanted] : levels_) {
      const auto [rows, width] = std::pair(wanted.extents[0], wanted.extents[1]);
      const ConstView piece =
          current->const_view().slice(0, held.origin[1], held.origin[1] + held.extents[1]);
      const std::optional source =
          Window{within(*current, piece.reshape(held.extents)), held.origin};
      const View received = table.view().slice(0, 0, rows * width).reshape(wanted.extents);
      const std::optional target = Window{within(table, received), wanted.origin};
      const Plan plan{step};
      // The first two rows are read before the total is written, so they need not be in the table.
      const Box own_row{{held.origin[0], wanted.origin[1]}, {1, width}};
      const bool stays = held.origin[0] < 2 && common_part(held, own_row) == own_row;
      exchange(Exchange{plan, by_rows, source, target, !stays});
      const auto row = [&](Index i) {
        return stays && i == held.origin[0] ? source->read(own_row)
                                            : ConstView(received.slice(0, i, i + 1));
      };
      const View sum =
          total.view().slice(0, wanted.origin[1], wanted.origin[1] + width).reshape({1, width});
      for (Index i = 1; i < rows; ++i) merge(i == 1 ? row(0) : ConstView(sum), row(i), sum);
      current = &total;
    }
    const std::optional whole = Window{total, {0}};
    exchange(Exchange{spread_, total.strides(), whole, whole});
  }

 private:
  std::vector<ReductionLevel> levels_;
  Plan spread_;
  Index count_;
};

/// Reduces a tensor run by run, so that the scratch memory is bounded.
class Reduction {
 public:
  Reduction(const Communicator& comm, Tensor own, Tensor total, const Layout& wire)
      : comm_(comm),
        own_(std::move(own)),
        total_(std::move(total)),
        wire_(wire),
        tiles_(Tiling::contiguous(whole_box(wire.shape()), wire.strides(),
                                  traffic_of(comm, own_.dtype(), wire).message_limit)) {
    if (comm.size() == 1 || wire.count() == 0) return;
    // Only one axis is cut unevenly, so tiles have two sizes at most.
    for (const Index tile : {Index{0}, tiles_.count() - 1}) {
      const Index count = tiles_[tile].extents.count();
      if (runs_.empty() || runs_.front().count() != count)
        runs_.emplace_back(comm, own_.dtype(), count);
    }
    reserve();
  }

  [[nodiscard]] bool is_packed() const {
    return is_packed_like(own_.layout(), wire_) && is_packed_like(total_.layout(), wire_);
  }

  void carry_out(std::string_view op, Combine how) const {
    Context& ctx = comm_.context();
    if (runs_.empty()) return copy(ctx, own_, total_);
    const Shape origin = whole_box(wire_.shape()).origin;
    for (Index i = 0; i < tiles_.count(); ++i) {
      const Box tile = tiles_[i];
      const Layout packed = Layout::packed_like(tile.extents, wire_.strides());
      const Layout flat(Shape{packed.count()});
      const ConstView from = view_of(tile, own_.const_view(), origin);
      const View to = view_of(tile, total_.view(), origin);
      const Tensor total =
          to.layout() == packed ? within(total_, to.with(flat)) : scratch(0, flat.count());
      const Tensor own = from.layout() == packed ? within(own_, from.with(flat)) : total;
      if (from.layout() != packed) copy(ctx, from, total.view().with(packed));
      const Run& run = runs_.front().count() == flat.count() ? runs_.front() : runs_.back();
      run.walk(
          own, total, table(),
          [&](const Exchange& exchange) { shoal::carry_out(comm_, op, exchange); },
          [&](const ConstView& a, const ConstView& b, const View& sum) {
            combine(ctx, how, a, b, sum);
          });
      copy(ctx, total.view().with(packed), to);
    }
  }

 private:
  /// The scratch holds one packed tile, and then the table.
  [[nodiscard]] Tensor scratch(Index first, Index count) const {
    const Tensor& bytes = comm_.state().scratch.value();
    auto* const start = bytes.data_as<std::uint8_t>() + first * size_of(own_.dtype());
    return within(bytes, View(start, own_.dtype(), Layout(Shape{count}), bytes.device()));
  }

  [[nodiscard]] Tensor table() const {
    const Index count = runs_.front().count();
    return scratch(count, Run::table_size(count));
  }

  void reserve() const {
    const Index count = runs_.front().count();
    const auto bytes = static_cast<Index>((count + Run::table_size(count)) * size_of(own_.dtype()));
    std::optional<Tensor>& memory = comm_.state().scratch;
    if (!memory || memory->count() < bytes) {
      memory.reset();
      memory.emplace(comm_.context(), DType::uint8, Shape{bytes});
    }
    if (comm_.transport() != TransportKind::staged) return;  // Runs are contiguous.
    for (const Run& run : runs_) {
      const Tensor tile = scratch(0, run.count());
      run.walk(
          tile, tile, table(), [&](const Exchange& exchange) { reserve_packing(comm_, exchange); },
          [](const auto&... /*operands*/) {});
    }
  }

  const Communicator& comm_;
  Tensor own_;
  Tensor total_;
  Layout wire_;
  Tiling tiles_;
  std::vector<Run> runs_;
};

CallTerms terms_of(const LocalArray& own, Combine how) {
  static constexpr std::array<std::string_view, 3> kNames{"sum", "min", "max"};
  const std::string_view name = kNames.at(static_cast<std::size_t>(how));
  const std::optional<Tensor>& array = own.tensor();
  return {array ? Digest(name, name_of(array->dtype()), array->shape()) : Digest(name),
          [&own, how] {
            return fmt::format("{} of {}", kNames[static_cast<std::size_t>(how)], terms_of(own));
          }};
}

void check_arrays(std::string_view op, const Tensor& own, const Tensor& total, Combine how) {
  if (own.dtype() != total.dtype() || own.shape() != total.shape()) {
    fail(op, "the array is {}, but the total is {}", terms_of(own), terms_of(total));
  }
  if (how == Combine::sum ? own.dtype() == DType::boolean : is_complex(own.dtype())) {
    fail(op, "there is no {}", terms_of(own, how).text());
  }
  check_target(op, total);
  if (may_overlap(own, total) && !is_same_memory(own, total)) {
    fail(op, "the total overlaps the array; it must be exactly the same elements, or separate");
  }
}

}  // namespace

void reduce_over_ranks(const Communicator& comm, std::string_view op, const LocalArray& own,
                       const LocalArray& total, Combine how) {
  std::optional<Reduction> reduction;
  const auto check = [&] {
    check_arrays(op, checked_array(comm, op, own), checked_array(comm, op, total), how);
    return vote_for_order(own.tensor()->layout());
  };
  const auto prepare = [&](const Layout& wire) {
    return reduction.emplace(comm, *own.tensor(), *total.tensor(), wire).is_packed();
  };
  const Shape shape = own.tensor() ? own.tensor()->shape() : Shape{};
  const bool packed = agree_on_order(comm, op, terms_of(own, how), shape, check, prepare);
  in_step(comm, op, [&] {
    Transport& transport = *comm.state().transport;
    if (packed && how == Combine::sum && shape.count() > 0 &&
        transport.start_shortcut(op, {Shortcut::Kind::sum, *own.tensor(), *total.tensor()})) {
      transport.finish(op);
    } else {
      reduction->carry_out(op, how);
    }
  });
  agree_on_finish(comm, op);
}

void all_reduce(const Communicator& comm, const LocalArray& own, const LocalArray& total,
                Combine how) {
  reduce_over_ranks(comm, "all_reduce", own, total, how);
}

Sharded all_reduce(const Communicator& comm, const LocalArray& own, Combine how) {
  constexpr std::string_view kOp = "all_reduce";
  std::optional<Tensor> total;
  agree(comm, kOp, allocating(terms_of(own, how)), [&] {
    const Tensor& array = checked_array(comm, kOp, own);
    total.emplace(comm.context(), array.dtype(), array.layout().packed());
  });
  reduce_over_ranks(comm, kOp, own, total, how);
  return ShardedAccess::assemble(comm, total.value(), Distribution::replicated());
}

}  // namespace shoal
