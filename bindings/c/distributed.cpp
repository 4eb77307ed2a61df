#include <optional>
#include <vector>

#include "bindings/c/communicator.hpp"
#include "bindings/c/ops.hpp"
#include "bindings/c/tensors.hpp"
#include "shoal/distributed/collectives.hpp"
#include "shoal/distributed/ops.hpp"

namespace shoal::c {
namespace {

CommunicatorOptions from_c(std::string_view op, const shoal_communicator_options& given) {
  CommunicatorOptions options;
  if (given.timeout != 0) options.timeout = std::chrono::duration<double>(given.timeout);
  if (given.message_bytes != 0) options.message_bytes = given.message_bytes;
  if (given.transport != nullptr) {
    options.transport =
        choose<TransportKind>(op, "transport", given.transport,
                              {name_of(TransportKind::mpi), name_of(TransportKind::staged),
                               name_of(TransportKind::nccl)});
  }
  return options;
}

Sharded join(const Communicator& ranks, const LocalArray& local, int axis) {
  return axis == SHOAL_REPLICATED ? Sharded::replicated(ranks, local)
                                  : Sharded::from_local(ranks, local, axis);
}

/// One of the two tensors of a collective. With a root, the other ranks' tensors are ignored.
struct Side {
  std::string_view name;
  const DLTensor* tensor;
  std::optional<int> root = std::nullopt;
};

/// Calls `move` with the communicator and this rank's two arrays.
template <class Move>
shoal_result collective(const shoal_communicator* comm, std::string_view op, const Side& from,
                        const Side& to, const Move& move) {
  return guarded([&] {
    const auto array_of = [&](const Side& side) -> LocalArray {
      if (side.root && *side.root != comm->ranks.rank()) return std::nullopt;
      return view_of(*comm->context, op, side.name, side.tensor);
    };
    LocalArray source = std::nullopt;
    LocalArray destination = std::nullopt;
    const Communicator& ranks = convert_on_all_ranks(comm, op, [&] {
      source = array_of(from);
      destination = array_of(to);
    });
    move(ranks, source, destination);
  });
}

}  // namespace

shoal_result generate_into(const shoal_communicator* comm, const Rule& rule, shoal_part out) {
  return guarded([&] {
    LocalArray local = std::nullopt;
    const Communicator& ranks = convert_on_all_ranks(
        comm, rule.name(), [&] { local = view_of(*comm->context, rule.name(), "out", out.local); });
    generate(rule, join(ranks, local, out.axis));
  });
}

}  // namespace shoal::c

using namespace shoal;
using namespace shoal::c;

shoal_result shoal_communicator_create(shoal_communicator** comm, shoal_context* ctx,
                                       MPI_Comm ranks, const shoal_communicator_options* options) {
  return guarded([&] {
    constexpr std::string_view kOp = "communicator_create";
    if (comm != nullptr) *comm = nullptr;
    const auto given = options != nullptr ? *options : shoal_communicator_options{};
    // A rank whose context could not be made must not leave the others waiting, so the ranks first
    // meet on the CPU.
    CommunicatorOptions converted;
    if (given.timeout > 0) converted.timeout = std::chrono::duration<double>(given.timeout);
    Context cpu;
    agree(Communicator(cpu, ranks, converted), kOp, "", [&] {
      not_null(kOp, "the place for the communicator", comm);
      not_null(kOp, "the context", ctx);
      converted = from_c(kOp, given);
    });
    const Communicator made(*ctx->context, ranks, converted);
    *comm = new shoal_communicator{ctx->context, made};
  });
}

void shoal_communicator_destroy(shoal_communicator* comm) { delete comm; }

shoal_result shoal_local_gpu(MPI_Comm ranks, DLDevice* device) {
  return guarded([&] {
    const Device found = local_gpu(ranks);
    *not_null("local_gpu", "the place for the device", device) = to_dlpack(found);
  });
}

shoal_result shoal_apply_sharded(shoal_communicator* comm, const char* op, const shoal_part* inputs,
                                 int input_count, const shoal_part* outputs, int output_count,
                                 const DLTensor* status, const shoal_option* options) {
  return guarded([&] {
    const Op* found = nullptr;
    Options converted;
    std::vector<std::pair<View, int>> parts;
    const Communicator& ranks = convert_on_all_ranks(comm, "apply_sharded", [&] {
      const Context& ctx = *comm->context;
      found = &op_named(op);
      check_counts(*found, inputs != nullptr, input_count, outputs != nullptr, output_count);
      const auto add = [&](const OperandSpec& spec, const shoal_part& part) {
        if (spec.is_optional && part.local == nullptr) return;
        parts.emplace_back(view_of(ctx, op, spec.name, part.local), part.axis);
      };
      for (int i = 0; i < input_count; ++i) add(found->inputs[i], inputs[i]);
      for (int i = 0; i < output_count; ++i) add(found->outputs[i], outputs[i]);
      converted = options_of(ctx, *found, outputs[0].local, status, options);
    });
    std::vector<Sharded> operands;
    operands.reserve(parts.size());
    for (const auto& [local, axis] : parts) operands.push_back(join(ranks, local, axis));
    const std::span<const Sharded> all(operands);
    const std::size_t written = found->outputs.size();
    shoal::apply(*found, all.first(all.size() - written), all.last(written), converted);
  });
}

shoal_result shoal_arange_sharded(shoal_communicator* comm, shoal_part out, double start,
                                  double step) {
  return generate_into(comm, {Rule::Kind::arange, start, step}, out);
}

shoal_result shoal_linspace_sharded(shoal_communicator* comm, shoal_part out, double start,
                                    double stop, int endpoint) {
  return generate_into(comm, {Rule::Kind::linspace, start, stop, endpoint != 0}, out);
}

shoal_result shoal_scatter(shoal_communicator* comm, const DLTensor* whole, shoal_part part,
                           int root) {
  return collective(comm, "scatter", {"the whole", whole, root}, {"the part", part.local},
                    [&](const auto& ranks, const auto& from, const auto& to) {
                      scatter(from, join(ranks, to, part.axis), root);
                    });
}

shoal_result shoal_gather(shoal_communicator* comm, shoal_part part, const DLTensor* whole,
                          int root) {
  return collective(comm, "gather", {"the part", part.local}, {"the whole", whole, root},
                    [&](const auto& ranks, const auto& from, const auto& to) {
                      gather(join(ranks, from, part.axis), to, root);
                    });
}

shoal_result shoal_all_gather(shoal_communicator* comm, shoal_part part, const DLTensor* whole) {
  return collective(comm, "all_gather", {"the part", part.local}, {"the whole", whole},
                    [&](const auto& ranks, const auto& from, const auto& to) {
                      all_gather(join(ranks, from, part.axis), to);
                    });
}

shoal_result shoal_broadcast(shoal_communicator* comm, const DLTensor* tensor, int root) {
  return collective(comm, "broadcast", {"the tensor", tensor}, {"the tensor", tensor},
                    [&](const auto& ranks, const auto& /*from*/, const auto& to) {
                      broadcast(Sharded::replicated(ranks, to), root);
                    });
}

shoal_result shoal_reshard(shoal_communicator* comm, shoal_part from, shoal_part to) {
  return collective(comm, "reshard", {"the source", from.local}, {"the destination", to.local},
                    [&](const auto& ranks, const auto& source, const auto& destination) {
                      const Sharded joined = join(ranks, source, from.axis);
                      reshard(joined, join(ranks, destination, to.axis));
                    });
}

shoal_result shoal_all_reduce(shoal_communicator* comm, const DLTensor* own, const DLTensor* total,
                              const char* how) {
  return guarded([&] {
    constexpr std::string_view kOp = "all_reduce";
    LocalArray from = std::nullopt;
    LocalArray to = std::nullopt;
    Combine combine = Combine::sum;
    const Communicator& ranks = convert_on_all_ranks(comm, kOp, [&] {
      from = view_of(*comm->context, kOp, "the source", own);
      to = view_of(*comm->context, kOp, "the total", total);
      combine = choose<Combine>(kOp, "how", how, {"sum", "min", "max"});
    });
    all_reduce(ranks, from, to, combine);
  });
}
