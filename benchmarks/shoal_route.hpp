#pragma once

#include <cstdint>

#include "benchmarks/order.hpp"
#include "shoal/shoal.hpp"

namespace race {

/// The public call, as a user makes it. `status` has room for batch.count values.
template <class T>
void run_shoal(shoal::Context& ctx, const Batch<T>& batch, Order order, std::int32_t* status) {
  const auto matrices = [&](auto* data, int columns) {
    return shoal::view(data, {batch.count, batch.n, columns}, strides_of(order, batch, columns),
                       ctx.device());
  };
  const auto vectors = [&](auto* data) {
    const auto strides = strides_of(order, batch, 1);
    return shoal::view(data, {batch.count, batch.n}, {strides[0], strides[1]}, ctx.device());
  };
  const shoal::ConstView a = matrices(batch.a, batch.n);
  const auto statuses = [&] { return shoal::view(status, {batch.count}, ctx.device()); };
  const auto pivots = [&] {
    return shoal::view(batch.pivots, {batch.count, batch.n}, ctx.device());
  };
  switch (batch.operation) {
    case Operation::inverse:
      return shoal::inverse(ctx, a, matrices(batch.x, batch.n), {.status = statuses()});
    case Operation::solve:
      return shoal::solve(ctx, a, matrices(batch.b, batch.columns),
                          matrices(batch.x, batch.columns), {.status = statuses()});
    case Operation::matmul:
      return shoal::matmul(ctx, a, matrices(batch.b, batch.n), matrices(batch.x, batch.n));
    case Operation::matvec:
      return shoal::matvec(ctx, a, vectors(batch.b), vectors(batch.x));
    case Operation::lu:
      return shoal::lu(ctx, a, matrices(batch.x, batch.n), pivots(), {.status = statuses()});
    case Operation::lu_solve:
      return shoal::lu_solve_vector(ctx, a, pivots(), vectors(batch.b), vectors(batch.x),
                                    {.status = statuses()});
    case Operation::cholesky:
      return shoal::cholesky(ctx, a, matrices(batch.x, batch.n), {.status = statuses()});
    case Operation::det:
      return shoal::det(ctx, a, shoal::view(batch.x, {batch.count}, ctx.device()),
                        {.status = statuses()});
  }
}

}  // namespace race
