#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "shoal/distributed.hpp"

namespace shoal::test {

using Index = std::int64_t;

enum class Order : std::uint8_t { row_major, column_major, padded_and_reversed };
inline constexpr std::array kOrders{Order::row_major, Order::column_major,
                                    Order::padded_and_reversed};

class DistributedTest : public testing::Test {
 protected:
  [[nodiscard]] int rank() const { return comm.rank(); }
  [[nodiscard]] int last_rank() const { return comm.size() - 1; }

  /// Row-major, with bytes that depend on the position and on nothing else.
  Tensor patterned(DType dtype, const Shape& shape);
  /// Row-major float64 matrices, the same on every rank.
  Tensor random(const Shape& shape, std::uint64_t seed, DType dtype = DType::float64);
  /// A tensor like `model` that holds other values.
  Tensor blank_like(const ConstView& model, Order order);
  Tensor copy_of(const ConstView& values, Order order = Order::row_major);
  /// In row-major order.
  std::vector<std::uint8_t> bytes(const ConstView& values);

  /// Uneven counts. With more than two ranks, rank 1 has none.
  [[nodiscard]] std::vector<Index> uneven(Index extent) const;
  /// A copy of this rank's uneven part of a tensor that every rank has.
  Sharded split(const ConstView& whole, int axis, Order order = Order::row_major);

  /// Expects `call` to throw exactly this type with the same text on all ranks, and returns it.
  template <class Exception>
  std::string common_error(const std::function<void()>& call) {
    return common_error_of(typeid(Exception), call);
  }

  Context ctx{{.threads = 2}};
  /// Short messages, so that small tensors take many.
  Communicator comm{
      ctx, MPI_COMM_WORLD, {.timeout = std::chrono::seconds(60), .message_bytes = 112}};

 private:
  static std::string common_error_of(const std::type_info& type, const std::function<void()>& call);
};

}  // namespace shoal::test
