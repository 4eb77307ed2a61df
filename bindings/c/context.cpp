// Errors and contexts.

#include <array>
#include <cstdio>
#include <new>

#include "bindings/c/boundary.hpp"
#include "shoal/status.hpp"

namespace shoal::c {
namespace {

static_assert(int{SHOAL_SINGULAR} == Status::singular &&
              int{SHOAL_NOT_POSITIVE_DEFINITE} == Status::not_positive_definite &&
              int{SHOAL_NON_FINITE} == Status::non_finite &&
              int{SHOAL_NOT_CONVERGED} == Status::not_converged);

// Of fixed size, so that running out of memory can be reported.
thread_local std::array<char, 4096> last_error;

shoal_result record(shoal_result result, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return result;
}

ContextOptions from_c(std::string_view op, const shoal_context_options& given) {
  ContextOptions options{
      .stream = given.stream, .own_stream = given.own_stream != 0, .threads = given.threads};
  const int type = given.device.device_type;
  if (type == kDLCUDA) {
    options.device = Device::cuda(given.device.device_id);
  } else if (type != 0 && type != kDLCPU) {
    fail(op, "the device type is {}, but must be kDLCPU or kDLCUDA", type);
  }
  if (given.algorithm != nullptr) {
    options.algorithm = choose<Algorithm>(
        op, "algorithm", given.algorithm,
        {name_of(Algorithm::automatic), name_of(Algorithm::vendor), name_of(Algorithm::native)});
  }
  return options;
}

}  // namespace

shoal_result record_exception() noexcept {
  try {
    throw;
  } catch (const NumericalError& error) {
    return record(SHOAL_NUMERICAL_ERROR, error.what());
  } catch (const InvalidArgument& error) {
    return record(SHOAL_INVALID_ARGUMENT, error.what());
  } catch (const std::bad_alloc&) {
    return record(SHOAL_SYSTEM_ERROR, "shoal: out of memory");
  } catch (const std::exception& error) {
    return record(SHOAL_SYSTEM_ERROR, error.what());
  } catch (...) {
    return record(SHOAL_SYSTEM_ERROR, "shoal: another library threw an unknown exception");
  }
}

}  // namespace shoal::c

using namespace shoal::c;

const char* shoal_last_error() { return last_error.data(); }

shoal_result shoal_context_create(shoal_context** ctx, const shoal_context_options* options) {
  return guarded([&] {
    constexpr std::string_view kOp = "context_create";
    *not_null(kOp, "the place for the context", ctx) = nullptr;
    *ctx = new shoal_context{std::make_shared<shoal::Context>(
        from_c(kOp, options != nullptr ? *options : shoal_context_options{}))};
  });
}

void shoal_context_destroy(shoal_context* ctx) { delete ctx; }

shoal_result shoal_synchronize(shoal_context* ctx) {
  return guarded([&] { context_of("synchronize", ctx).synchronize(); });
}

shoal_result shoal_set_workspace(shoal_context* ctx, void* memory, size_t bytes) {
  return guarded([&] {
    constexpr std::string_view kOp = "set_workspace";
    if (bytes > 0) not_null(kOp, "the memory", memory);
    context_of(kOp, ctx).set_workspace({static_cast<std::byte*>(memory), bytes});
  });
}
