#pragma once

// SHOAL_TEST_DEVICE=cuda runs these tests on GPUs, and SHOAL_TEST_TRANSPORT=nccl then over NCCL.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "shoal/distributed.hpp"
#include "tests/support/device.hpp"

namespace shoal::test {

using Index = std::int64_t;

enum class Order : std::uint8_t { row_major, column_major, padded_and_reversed };
inline constexpr std::array kOrders{Order::row_major, Order::column_major,
                                    Order::padded_and_reversed};

TransportKind tested_transport();

/// With short messages, so that small tensors take many.
CommunicatorOptions tested_options(std::chrono::seconds timeout = std::chrono::seconds(60));

/// Tensors are on the tested device, unless a name says otherwise.
class DistributedTest : public testing::Test {
 public:
  /// Made once, because starting NCCL takes seconds.
  static inline const Communicator* world = nullptr;

 protected:
  [[nodiscard]] int rank() const { return comm.rank(); }
  [[nodiscard]] int last_rank() const { return comm.size() - 1; }

  /// Row-major, with bytes that depend on the position and on nothing else.
  Tensor patterned(DType dtype, const Shape& shape);
  /// Row-major, and the same on every rank. Floating values are in [-1, 1], and others are small.
  Tensor random(const Shape& shape, std::uint64_t seed, DType dtype = DType::float64);
  /// The same with diagonals that make the matrices well conditioned.
  Tensor invertible(const Shape& shape, std::uint64_t seed, DType dtype = DType::float64);
  template <class T>
  Tensor holding(const std::vector<T>& values, const Shape& shape) {
    return copy_of(view(values.data(), shape));
  }
  /// A tensor like `model` that holds other values.
  Tensor blank_like(const ConstView& model, Order order);
  Tensor copy_of(const ConstView& values, Order order = Order::row_major);

  /// These three are in row-major order.
  Tensor on_host(const ConstView& values);
  std::vector<std::uint8_t> bytes(const ConstView& values);
  template <class T>
  std::vector<T> elements(const ConstView& values) {
    const Tensor packed = on_host(values);
    return {packed.data_as<T>(), packed.data_as<T>() + packed.count()};
  }

  /// Uneven counts. With more than two ranks, rank 1 has none.
  [[nodiscard]] std::vector<Index> uneven(Index extent) const;
  /// A copy of this rank's part of a tensor that every rank has.
  Sharded distribute(const ConstView& whole, const Distribution& distribution,
                     Order order = Order::row_major);
  /// The same with uneven counts.
  Sharded split(const ConstView& whole, int axis, Order order = Order::row_major);
  Sharded everywhere(const ConstView& whole) {
    return distribute(whole, Distribution::replicated());
  }

  /// Expects this rank's part to have the bits of the same part of `whole`.
  void expect_holds(const Sharded& tensor, const ConstView& whole);
  /// The same for the result of an op on values near 1. If its elements are sums of `terms` terms
  /// in some order, they may differ by the error of such a sum. So may those of a GPU's libraries.
  void expect_result(const Sharded& result, const ConstView& expected, Index terms = 0);

  /// Expects `call` to throw exactly this type with the same text on all ranks, and returns it.
  template <class Exception>
  std::string common_error(const std::function<void()>& call) {
    return common_error_of(typeid(Exception), call);
  }

  Communicator comm = *world;
  Context& ctx = comm.context();
  Context host{{.threads = 1}};

 private:
  [[nodiscard]] ConstView own_part(const ConstView& whole, const Distribution& parts) const;
  static std::string common_error_of(const std::type_info& type, const std::function<void()>& call);
};

}  // namespace shoal::test
