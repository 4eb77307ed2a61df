// The procedures behind the module shoal.

#include "bindings/c/tensors.hpp"
#include "bindings/fortran/executor.hpp"

namespace shoal::fortran {

shoal_result ContextExecutor::apply(const Arguments& given) {
  if (given.split != nullptr) fail(given.op, "split is for calls on a communicator");
  const ConvertedCall call(given, ctx->context->device());
  std::array<const DLTensor*, kMaxArrays> tensors{};
  std::ranges::transform(call.operands, tensors.begin(), &Array::tensor);
  if (plan != nullptr) {
    return shoal_apply_blocks(ctx, plan, given.op, tensors.data(), call.input_count,
                              tensors.data() + call.input_count, call.output_count,
                              call.status.tensor(), call.options());
  }
  return shoal_apply(ctx, given.op, tensors.data(), call.input_count,
                     tensors.data() + call.input_count, call.output_count, call.status.tensor(),
                     call.options());
}

shoal_result ContextExecutor::write(const Rule& rule, const CFI_cdesc_t* out,
                                    const int* dimension) {
  if (dimension != nullptr) fail(rule.name(), "dim is for calls on a communicator");
  Context& context = *ctx->context;
  Array array;
  array.assign(rule.name(), "out", out, context.device());
  generate(context, rule, c::view_of(context, rule.name(), "out", array.tensor()));
  return SHOAL_SUCCESS;
}

extern "C" {

shoal_result shoal_fortran_context_create(Executor** handle, const int* gpu, void* const* stream,
                                          const int* threads, const char* algorithm) {
  return forward([&] {
    shoal_context_options options{};
    if (gpu != nullptr) options.device = {kDLCUDA, *gpu};
    if (stream != nullptr) options.stream = *stream;
    if (threads != nullptr) options.threads = *threads;
    options.algorithm = algorithm;
    auto made = std::make_unique<ContextExecutor>();
    const shoal_result result = shoal_context_create(&made->ctx, &options);
    if (result == SHOAL_SUCCESS) *handle = made.release();
    return result;
  });
}

shoal_result shoal_fortran_blocks_create(Executor** handle, Executor* ctx,
                                         const std::int64_t* sizes, std::int64_t count) {
  return forward([&] {
    auto made = std::make_unique<ContextExecutor>();
    made->ctx = new shoal_context(*executor_of<ContextExecutor>("create", ctx).ctx);
    const shoal_result result = shoal_block_plan_create(&made->plan, made->ctx, sizes, count, 1);
    if (result == SHOAL_SUCCESS) *handle = made.release();
    return result;
  });
}

void shoal_fortran_destroy(Executor* handle) { delete handle; }

shoal_result shoal_fortran_synchronize(Executor* handle) {
  return forward(
      [&] { return shoal_synchronize(executor_of<ContextExecutor>("synchronize", handle).ctx); });
}

shoal_result shoal_fortran_apply(Executor* handle, const char* op, const CFI_cdesc_t* a1,
                                 const CFI_cdesc_t* a2, const CFI_cdesc_t* a3,
                                 const CFI_cdesc_t* a4, const CFI_cdesc_t* a5,
                                 const CFI_cdesc_t* a6, const CFI_cdesc_t* a7,
                                 const CFI_cdesc_t* a8, const CFI_cdesc_t* status,
                                 const CFI_cdesc_t* options, const CFI_cdesc_t* split) {
  return forward([&] {
    return executor_of(op, handle)
        .apply({op, {a1, a2, a3, a4, a5, a6, a7, a8}, status, options, split});
  });
}

shoal_result shoal_fortran_generate(Executor* handle, int kind, const CFI_cdesc_t* out,
                                    double first, double second, const int* dimension,
                                    bool endpoint) {
  return forward([&] {
    const Rule rule{static_cast<Rule::Kind>(kind), first, second, endpoint};
    return executor_of(rule.name(), handle).write(rule, out, dimension);
  });
}

}  // extern "C"

}  // namespace shoal::fortran
