#include "distributed/transfer.hpp"

#include "distributed/agreement.hpp"
#include "distributed/checks.hpp"
#include "distributed/exchange.hpp"
#include "distributed/wire_order.hpp"
#include "src/fail.hpp"
#include "src/overlap.hpp"
#include "src/scalar.hpp"

namespace shoal {
namespace {

std::optional<Window> checked_window(const Communicator& comm, const Transfer& transfer,
                                     const Endpoint& end) {
  if (const std::optional<int> root = end.holding.root()) check_root(comm, transfer.op, *root);
  const std::optional<Box> box = end.holding.box(transfer.shape, comm.rank());
  if (!box) return std::nullopt;
  const Tensor& array = checked_array(comm, transfer.op, end.array);
  if (array.dtype() != transfer.dtype || array.shape() != box->extents) {
    fail(transfer.op, "the whole array is {} {}, but the sharded tensor is {} {}",
         name_of(array.dtype()), to_string(array.shape()), name_of(transfer.dtype),
         to_string(transfer.shape));
  }
  return Window{array, box->origin};
}

/// The windows may share memory only if the smaller is already in its place in the larger.
void check_windows(std::string_view op, const std::optional<Window>& source, const Window& target) {
  if (source && may_overlap(source->memory, target.memory)) {
    const std::optional<Box> kept = common_part(source->box(), target.box());
    if (!kept || (*kept != source->box() && *kept != target.box()) ||
        !is_same_memory(source->read(*kept), target.read(*kept))) {
      fail(op, "the destination overlaps the source, and neither is in its own place in the other");
    }
    if (*kept == target.box()) return;  // Nothing is written.
  }
  check_target(op, target.memory);
}

/// Whether the parts are equal, and follow one another in memory.
bool are_equal_runs(const Layout& wire, const Distribution& parts) {
  if (wire.stride(parts.axis()) * parts.extent() != wire.count()) return false;
  for (int rank = 1; rank < parts.ranks(); ++rank) {
    if (parts.count(rank) != parts.count(0)) return false;
  }
  return true;
}

/// For windows that are packed like `wire` on every rank.
std::optional<Shortcut> shortcut_for(const Transfer& transfer, const Layout& wire,
                                     const Exchange& exchange) {
  const Holding& from = transfer.from.holding;
  if (!transfer.to.holding.is_everywhere() || from.is_everywhere() || wire.count() == 0) {
    return std::nullopt;
  }
  // A target that is read-only is in its place already, and is not written.
  const ConstView target = exchange.target.value().memory;
  const View to(const_cast<void*>(target.data()), target.dtype(), target.layout(), target.device());
  const ConstView source = exchange.source ? exchange.source->memory.const_view() : target;
  if (from.root()) return Shortcut{Shortcut::Kind::broadcast, source, to, *from.root()};
  if (!are_equal_runs(wire, from.distribution())) return std::nullopt;
  return Shortcut{Shortcut::Kind::all_gather, source, to};
}

}  // namespace

CallTerms terms_of(const Sharded& parts, std::optional<int> root) {
  return {Digest(parts, root.has_value(), root.value_or(0)), [&parts, root] {
            return root ? fmt::format("{}, root {}", to_string(parts), *root) : to_string(parts);
          }};
}

void agree_on_finish(const Communicator& comm, std::string_view op,
                     const std::exception_ptr& error) {
  agree(comm, op, "finishing", [&] {
    if (error) std::rethrow_exception(error);
    comm.context().synchronize();
  });
}

void run(const Communicator& comm, const Transfer& transfer,
         const std::function<void()>& meanwhile) {
  const std::string_view op = transfer.op;
  std::optional<Window> source;
  std::optional<Window> target;
  Layout wire(transfer.shape);
  Plan plan;
  const Exchange exchange{plan, wire.strides(), source, target};
  const auto check = [&] {
    source = checked_window(comm, transfer, transfer.from);
    target = checked_window(comm, transfer, transfer.to);
    if (target) check_windows(op, source, *target);
    // What is passed on goes through the target more than once.
    const bool by_target = !source || transfer.to.holding.is_everywhere();
    const std::optional<Window>& voter = by_target ? target : source;
    return voter ? vote_for_order(voter->memory.layout()) : 0;
  };
  const auto prepare = [&](const Layout& order) {
    wire = order;
    plan = plan_move(traffic_of(comm, transfer.dtype, wire), transfer.from.holding,
                     transfer.to.holding, comm.rank());
    reserve_packing(comm, exchange);
    return (!source || is_packed_like(source->memory.layout(), wire)) &&
           (!target || is_packed_like(target->memory.layout(), wire));
  };
  const bool packed = agree_on_order(comm, op, transfer.terms, transfer.shape, check, prepare);

  std::exception_ptr error;
  const auto work_meanwhile = [&] {
    try {
      if (meanwhile) meanwhile();
    } catch (const std::exception&) {
      error = std::current_exception();
    }
  };
  in_step(comm, op, [&] {
    Transport& transport = *comm.state().transport;
    const std::optional<Shortcut> shortcut =
        packed ? shortcut_for(transfer, wire, exchange) : std::nullopt;
    if (shortcut && transport.start_shortcut(op, *shortcut)) {
      work_meanwhile();
      transport.finish(op);
    } else {
      carry_out(comm, op, exchange, work_meanwhile);
    }
  });
  agree_on_finish(comm, op, error);
}

}  // namespace shoal
