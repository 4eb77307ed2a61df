#pragma once

#include <array>
#include <cstdint>

#include "benchmarks/problem.hpp"

namespace race {

/// How a batch lies in memory. Every element is an independent random number, so contestants read
/// the very same bytes, each in its own order.
enum class Order : std::uint8_t { row, column, interleaved };

/// The strides of the axes (batch, row, column), for matrices of `columns` columns.
template <class T>
std::array<std::int64_t, 3> strides_of(Order order, const Batch<T>& batch, std::int64_t columns) {
  if (order == Order::interleaved) return {1, batch.count, batch.count * batch.n};
  if (order == Order::column) return {batch.n * columns, 1, batch.n};
  return {batch.n * columns, columns, 1};
}

}  // namespace race
