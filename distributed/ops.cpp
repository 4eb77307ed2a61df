// The typed overloads, which only forward to apply().

#include "shoal/distributed/ops.hpp"

#include <fmt/format.h>

#include <array>
#include <string>

#include "distributed/agreement.hpp"
#include "src/elementwise/generate.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

std::string terms_of(const ShardedOrNumber& operand) {
  const auto* const number = std::get_if<Number>(&operand.value);
  return number == nullptr ? "a tensor" : to_string(*number);
}

std::vector<Sharded> conv_inputs(const Sharded& x, const Sharded& w, const ConvOptions& options) {
  if (!options.bias) return {x, w};
  return {
      x, w,
      ShardedAccess::assemble(x.communicator(), Tensor(*options.bias), Distribution::replicated())};
}

struct BinaryCall {
  std::vector<Sharded> inputs;
  Options options;
};

/// A number becomes a replicated tensor on the host, which the op takes by value.
BinaryCall binary_call(BinaryOp op, const ShardedOrNumber& a, const ShardedOrNumber& b,
                       const BinaryOptions& options) {
  const std::string_view name = binary_op(op).name;
  const auto* tensor = std::get_if<Sharded>(&a.value);
  if (tensor == nullptr) tensor = std::get_if<Sharded>(&b.value);
  if (tensor == nullptr) fail(name, "one of a and b must be a sharded tensor");
  const Communicator& comm = tensor->communicator();
  BinaryCall call;
  const CallTerms terms(Digest(terms_of(a), terms_of(b)),
                        [&] { return fmt::format("{}, {}", terms_of(a), terms_of(b)); });
  agree(comm, name, terms, [&] {
    call.options = to_options(op, options);
    call.inputs.reserve(2);
    for (const ShardedOrNumber* operand : {&a, &b}) {
      if (const auto* number = std::get_if<Number>(&operand->value)) {
        call.inputs.push_back(
            ShardedAccess::assemble(comm, number_operand(op, *number, tensor->dtype(), options),
                                    Distribution::replicated()));
      } else {
        call.inputs.push_back(std::get<Sharded>(operand->value));
      }
    }
  });
  return call;
}

}  // namespace

void inverse(const Sharded& a, const Sharded& x, const InverseOptions& options) {
  shoal::apply(inverse_op(), {&a, 1}, {&x, 1}, to_options(options));
}

Sharded inverse(const Sharded& a, const InverseOptions& options) {
  return shoal::apply(inverse_op(), {&a, 1}, to_options(options)).front();
}

void solve(const Sharded& a, const Sharded& b, const Sharded& x, const SolveOptions& options) {
  shoal::apply(solve_op(), std::array{a, b}, {&x, 1}, to_options(options));
}

Sharded solve(const Sharded& a, const Sharded& b, const SolveOptions& options) {
  return shoal::apply(solve_op(), std::array{a, b}, to_options(options)).front();
}

void solve_vector(const Sharded& a, const Sharded& b, const Sharded& x,
                  const SolveOptions& options) {
  shoal::apply(solve_vector_op(), std::array{a, b}, {&x, 1}, to_options(options));
}

Sharded solve_vector(const Sharded& a, const Sharded& b, const SolveOptions& options) {
  return shoal::apply(solve_vector_op(), std::array{a, b}, to_options(options)).front();
}

void matmul(const Sharded& a, const Sharded& b, const Sharded& c, const MatmulOptions& options) {
  shoal::apply(matmul_op(), std::array{a, b}, {&c, 1}, to_options(options));
}

Sharded matmul(const Sharded& a, const Sharded& b, const MatmulOptions& options) {
  return shoal::apply(matmul_op(), std::array{a, b}, to_options(options)).front();
}

void matvec(const Sharded& a, const Sharded& x, const Sharded& y, const MatvecOptions& options) {
  shoal::apply(matvec_op(), std::array{a, x}, {&y, 1}, to_options(options));
}

Sharded matvec(const Sharded& a, const Sharded& x, const MatvecOptions& options) {
  return shoal::apply(matvec_op(), std::array{a, x}, to_options(options)).front();
}

void conv(const Sharded& x, const Sharded& w, const Sharded& y, const ConvOptions& options) {
  shoal::apply(conv_op(), conv_inputs(x, w, options), {&y, 1}, to_options(options));
}

Sharded conv(const Sharded& x, const Sharded& w, const ConvOptions& options) {
  return shoal::apply(conv_op(), conv_inputs(x, w, options), to_options(options)).front();
}

void reorder(const Sharded& x, const Sharded& y, const ReorderOptions& options) {
  shoal::apply(reorder_op(), {&x, 1}, {&y, 1}, to_options(options));
}

Sharded reorder(const Sharded& x, const ReorderOptions& options) {
  return shoal::apply(reorder_op(), {&x, 1}, to_options(options)).front();
}

void cast(const Sharded& x, const Sharded& y) {
  shoal::apply(cast_op(), {&x, 1}, {&y, 1}, conversion_options(y.dtype()));
}

Sharded cast(const Sharded& x, DType dtype) {
  return shoal::apply(cast_op(), {&x, 1}, conversion_options(dtype)).front();
}

void quantize(const Sharded& x, const Sharded& q, const Quantization& quantization) {
  shoal::apply(quantize_op(), {&x, 1}, {&q, 1}, conversion_options(q.dtype(), quantization));
}

Sharded quantize(const Sharded& x, DType dtype, const Quantization& quantization) {
  return shoal::apply(quantize_op(), {&x, 1}, conversion_options(dtype, quantization)).front();
}

void dequantize(const Sharded& q, const Sharded& x, const Quantization& quantization) {
  shoal::apply(dequantize_op(), {&q, 1}, {&x, 1}, conversion_options(x.dtype(), quantization));
}

Sharded dequantize(const Sharded& q, DType dtype, const Quantization& quantization) {
  return shoal::apply(dequantize_op(), {&q, 1}, conversion_options(dtype, quantization)).front();
}

void binary(BinaryOp op, const ShardedOrNumber& a, const ShardedOrNumber& b, const Sharded& out,
            const BinaryOptions& options) {
  BinaryOptions completed = options;
  completed.out_dtype = options.out_dtype.value_or(out.dtype());
  const BinaryCall call = binary_call(op, a, b, completed);
  shoal::apply(binary_op(op), call.inputs, {&out, 1}, call.options);
}

Sharded binary(BinaryOp op, const ShardedOrNumber& a, const ShardedOrNumber& b,
               const BinaryOptions& options) {
  const BinaryCall call = binary_call(op, a, b, options);
  return shoal::apply(binary_op(op), call.inputs, call.options).front();
}

}  // namespace shoal
