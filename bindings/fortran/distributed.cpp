// The procedures behind the module shoal_distributed.

#include <optional>

#include "bindings/c/communicator.hpp"
#include "bindings/fortran/executor.hpp"

namespace shoal::fortran {
namespace {

/// MPI_Comm_f2c ends the process if MPI is not running, whereas the C API reports that.
MPI_Comm to_c(int ranks) {
  int initialized = 0;
  int finalized = 0;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  return initialized != 0 && finalized == 0 ? MPI_Comm_f2c(ranks) : MPI_COMM_NULL;
}

/// `dimension` is the last if it is absent, and 0 for a replicated array.
shoal_part part_of(std::string_view op, const Array& array, const int* dimension) {
  const int along = dimension != nullptr ? *dimension : array.tensor()->ndim;
  return {array.tensor(), along == 0 ? SHOAL_REPLICATED : array.axis_of(op, along)};
}

struct CommunicatorExecutor final : Executor {
  ~CommunicatorExecutor() override { shoal_communicator_destroy(comm); }

  shoal_result apply(const Arguments& given) override {
    std::optional<ConvertedCall> call;
    std::array<shoal_part, kMaxArrays> parts{};
    c::convert_on_all_ranks(comm, "apply", [&] {
      call.emplace(given, comm->context->device());
      const int count = call->input_count + call->output_count;
      if (given.split != nullptr && given.split->dim[0].extent != count) {
        fail(given.op, "split has {} elements, but there are {} arrays", given.split->dim[0].extent,
             count);
      }
      for (int i = 0; i < count; ++i) {
        parts[i] = part_of(given.op, call->operands[i],
                           given.split != nullptr ? &element<int>(*given.split, i) : nullptr);
      }
    });
    return shoal_apply_sharded(comm, given.op, parts.data(), call->input_count,
                               parts.data() + call->input_count, call->output_count,
                               call->status.tensor(), call->options());
  }

  shoal_result write(const Rule& rule, const CFI_cdesc_t* out, const int* dimension) override {
    Array array;
    shoal_part part{};
    c::convert_on_all_ranks(comm, rule.name(), [&] {
      if (out == nullptr) fail(rule.name(), "out is not allocated");
      array.assign(rule.name(), "out", out, comm->context->device());
      part = part_of(rule.name(), array, dimension);
    });
    return c::generate_into(comm, rule, part);
  }

  shoal_communicator* comm = nullptr;
};

/// One of the two arrays of a collective. With a root, the other ranks' arrays are ignored.
struct Side {
  const CFI_cdesc_t* array;
  const int* dimension = nullptr;
  std::optional<int> root = std::nullopt;
};

/// Calls `move` with the C API's communicator and this rank's two parts.
template <class Move>
shoal_result collective(Executor* handle, std::string_view op, const Side& from, const Side& to,
                        const Move& move) {
  return forward([&] {
    shoal_communicator* const comm = executor_of<CommunicatorExecutor>(op, handle).comm;
    std::array<Array, 2> arrays;
    std::array<shoal_part, 2> parts{};
    const auto convert = [&](int i, std::string_view name, const Side& side) {
      if (side.root && *side.root != comm->ranks.rank()) return;
      if (side.array == nullptr) fail(op, "{} is absent or not allocated on the root", name);
      arrays[i].assign(op, name, side.array, comm->context->device());
      parts[i] = part_of(op, arrays[i], side.dimension);
    };
    c::convert_on_all_ranks(comm, op, [&] {
      convert(0, "the source", from);
      convert(1, "the destination", to);
    });
    return move(comm, parts[0], parts[1]);
  });
}

}  // namespace

extern "C" {

shoal_result shoal_fortran_communicator_create(Executor** handle, Executor* ctx, int ranks,
                                               const double* timeout) {
  return forward([&] {
    shoal_communicator_options options{};
    if (timeout != nullptr) options.timeout = *timeout;
    auto made = std::make_unique<CommunicatorExecutor>();
    const shoal_result result = shoal_communicator_create(
        &made->comm, ctx != nullptr ? static_cast<ContextExecutor*>(ctx)->ctx : nullptr,
        to_c(ranks), &options);
    if (result == SHOAL_SUCCESS) *handle = made.release();
    return result;
  });
}

shoal_result shoal_fortran_local_gpu(int ranks, int* gpu) {
  return forward([&] {
    DLDevice device{};
    const shoal_result result = shoal_local_gpu(to_c(ranks), &device);
    *gpu = device.device_id;
    return result;
  });
}

shoal_result shoal_fortran_scatter(Executor* handle, const CFI_cdesc_t* whole,
                                   const CFI_cdesc_t* part, int root, const int* dimension) {
  return collective(
      handle, "scatter", {whole, nullptr, root}, {part, dimension},
      [&](auto* comm, auto from, auto to) { return shoal_scatter(comm, from.local, to, root); });
}

shoal_result shoal_fortran_gather(Executor* handle, const CFI_cdesc_t* part,
                                  const CFI_cdesc_t* whole, int root, const int* dimension) {
  return collective(
      handle, "gather", {part, dimension}, {whole, nullptr, root},
      [&](auto* comm, auto from, auto to) { return shoal_gather(comm, from, to.local, root); });
}

shoal_result shoal_fortran_all_gather(Executor* handle, const CFI_cdesc_t* part,
                                      const CFI_cdesc_t* whole, const int* dimension) {
  return collective(
      handle, "all_gather", {part, dimension}, {whole},
      [&](auto* comm, auto from, auto to) { return shoal_all_gather(comm, from, to.local); });
}

shoal_result shoal_fortran_broadcast(Executor* handle, const CFI_cdesc_t* array, int root) {
  return collective(handle, "broadcast", {array}, {array}, [&](auto* comm, auto /*from*/, auto to) {
    return shoal_broadcast(comm, to.local, root);
  });
}

shoal_result shoal_fortran_reshard(Executor* handle, const CFI_cdesc_t* from,
                                   const int* from_dimension, const CFI_cdesc_t* to,
                                   const int* to_dimension) {
  return collective(handle, "reshard", {from, from_dimension}, {to, to_dimension}, shoal_reshard);
}

shoal_result shoal_fortran_all_reduce(Executor* handle, const CFI_cdesc_t* own,
                                      const CFI_cdesc_t* total, const char* how) {
  return collective(handle, "all_reduce", {own}, {total}, [&](auto* comm, auto from, auto to) {
    return shoal_all_reduce(comm, from.local, to.local, how);
  });
}

}  // extern "C"

}  // namespace shoal::fortran
