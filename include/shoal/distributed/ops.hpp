#pragma once

// The ops of <shoal/shoal.hpp> on sharded tensors. Shapes, options and results are the same.
//
// Operands may be distributed in any way. If they agree on a split, no data moves and new results
// are split likewise; if that split is along an axis that the op sums over, the ranks' partial
// results are combined and a new result is replicated. Otherwise the op moves the least it can.
//
// `options.status` is given on all ranks or none. It is this rank's part of the batch under the
// first operand, outputs first, that is split along a batch axis, or the whole batch if none is.
// Without it, a failed matrix throws NumericalError on all ranks, with indices in the whole batch.

#include <concepts>
#include <span>
#include <variant>
#include <vector>

#include "shoal/channels.hpp"
#include "shoal/conv.hpp"
#include "shoal/convert.hpp"
#include "shoal/distributed/sharded.hpp"
#include "shoal/elementwise.hpp"
#include "shoal/inverse.hpp"
#include "shoal/matmul.hpp"
#include "shoal/op.hpp"
#include "shoal/reduce.hpp"
#include "shoal/solve.hpp"

namespace shoal {

void apply(const Op& op, std::span<const Sharded> inputs, std::span<const Sharded> outputs,
           const Options& options);
std::vector<Sharded> apply(const Op& op, std::span<const Sharded> inputs, const Options& options);

void inverse(const Sharded& a, const Sharded& x, const InverseOptions& options = {});
Sharded inverse(const Sharded& a, const InverseOptions& options = {});

void solve(const Sharded& a, const Sharded& b, const Sharded& x, const SolveOptions& options = {});
Sharded solve(const Sharded& a, const Sharded& b, const SolveOptions& options = {});

void solve_vector(const Sharded& a, const Sharded& b, const Sharded& x,
                  const SolveOptions& options = {});
Sharded solve_vector(const Sharded& a, const Sharded& b, const SolveOptions& options = {});

void matmul(const Sharded& a, const Sharded& b, const Sharded& c,
            const MatmulOptions& options = {});
Sharded matmul(const Sharded& a, const Sharded& b, const MatmulOptions& options = {});

void matvec(const Sharded& a, const Sharded& x, const Sharded& y,
            const MatvecOptions& options = {});
Sharded matvec(const Sharded& a, const Sharded& x, const MatvecOptions& options = {});

/// `options.bias` is this rank's copy of the whole bias. apply() takes a sharded one.
void conv(const Sharded& x, const Sharded& w, const Sharded& y, const ConvOptions& options = {});
Sharded conv(const Sharded& x, const Sharded& w, const ConvOptions& options = {});

#define SHOAL_DEFINE(name)                                                                  \
  inline void name(const Sharded& x, const Sharded& y, const ReduceOptions& options = {}) { \
    shoal::apply(name##_op(), {&x, 1}, {&y, 1}, to_options(options));                       \
  }                                                                                         \
  inline Sharded name(const Sharded& x, const ReduceOptions& options = {}) {                \
    return shoal::apply(name##_op(), {&x, 1}, to_options(options)).front();                 \
  }
SHOAL_DEFINE(sum)
SHOAL_DEFINE(mean)
SHOAL_DEFINE(min)
SHOAL_DEFINE(max)
SHOAL_DEFINE(norm)
#undef SHOAL_DEFINE

void reorder(const Sharded& x, const Sharded& y, const ReorderOptions& options);
Sharded reorder(const Sharded& x, const ReorderOptions& options);

// These count over the whole tensor, so its bits do not depend on how it is split. New tensors are
// split evenly.
void fill(const Sharded& out, const Number& value);
void arange(const Sharded& out, const Number& start = 0, const Number& step = 1);
Sharded arange(const Communicator& comm, DType dtype, const Number& start, const Number& stop,
               const Number& step = 1);
void linspace(const Sharded& out, double start, double stop, bool endpoint = true);
Sharded linspace(const Communicator& comm, DType dtype, double start, double stop,
                 std::int64_t count, bool endpoint = true);

void cast(const Sharded& x, const Sharded& y);
Sharded cast(const Sharded& x, DType dtype);

void quantize(const Sharded& x, const Sharded& q, const Quantization& quantization);
Sharded quantize(const Sharded& x, DType dtype, const Quantization& quantization);

void dequantize(const Sharded& q, const Sharded& x, const Quantization& quantization);
Sharded dequantize(const Sharded& q, DType dtype, const Quantization& quantization);

/// An input of a binary op. One of the two may be a number, which is the same on every rank.
struct ShardedOrNumber {
  ShardedOrNumber(const Sharded& tensor) : value(tensor) {}
  template <std::convertible_to<Number> Value>
  ShardedOrNumber(const Value& number) : value(Number(number)) {}

  std::variant<Sharded, Number> value;
};

void binary(BinaryOp op, const ShardedOrNumber& a, const ShardedOrNumber& b, const Sharded& out,
            const BinaryOptions& options = {});
Sharded binary(BinaryOp op, const ShardedOrNumber& a, const ShardedOrNumber& b,
               const BinaryOptions& options = {});

// The same by name: add(a, b, out), less(a, 0.5), and so on.
#define SHOAL_DEFINE(name)                                                                 \
  inline void name(const ShardedOrNumber& a, const ShardedOrNumber& b, const Sharded& out, \
                   const BinaryOptions& options = {}) {                                    \
    binary(BinaryOp::name, a, b, out, options);                                            \
  }                                                                                        \
  inline Sharded name(const ShardedOrNumber& a, const ShardedOrNumber& b,                  \
                      const BinaryOptions& options = {}) {                                 \
    return binary(BinaryOp::name, a, b, options);                                          \
  }
SHOAL_FOR_EACH_BINARY_OP(SHOAL_DEFINE)
#undef SHOAL_DEFINE

}  // namespace shoal
