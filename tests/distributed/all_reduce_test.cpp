#include <cmath>
#include <complex>

#include "tests/distributed/support.hpp"

namespace shoal::test {
namespace {

using testing::ElementsAre;
using testing::IsNan;

class AllReduce : public DistributedTest {
 protected:
  /// A small whole number, so that sums are exact in any order.
  template <class T>
  static T value(int rank, Index i) {
    const auto number = static_cast<int>((rank * 7 + i * 3 + rank * i) % 11);
    if constexpr (requires { T().imag(); }) {
      return T(number, rank - i % 5);
    } else {
      return static_cast<T>(number);
    }
  }

  template <class T, class Merge>
  void check(Combine how, const Merge& merge) {
    int turn = 0;
    for (const Shape& shape : {Shape{}, Shape{0, 2}, Shape{3}, Shape{5, 3, 7}}) {
      std::vector<T> own;
      std::vector<T> expected;
      for (Index i = 0; i < shape.count(); ++i) {
        own.push_back(value<T>(rank(), i));
        expected.push_back(value<T>(0, i));
        for (int r = 1; r < comm.size(); ++r) expected[i] = merge(expected[i], value<T>(r, i));
      }
      SCOPED_TRACE(testing::Message() << name_of(kDTypeOf<T>) << to_string(shape));
      const Tensor packed = holding(own, shape);
      EXPECT_EQ(elements<T>(all_reduce(comm, packed, how).local()), expected);
      const Tensor strided = copy_of(packed, kOrders[(rank() + ++turn) % 3]);
      const Tensor total = blank_like(packed, kOrders[turn % 3]);
      all_reduce(comm, strided, total, how);
      EXPECT_EQ(elements<T>(total), expected);
      EXPECT_EQ(elements<T>(strided), own);
      for (const Tensor& in_place : {packed, strided}) {
        all_reduce(comm, in_place, in_place, how);
        EXPECT_EQ(elements<T>(in_place), expected);
      }
    }
  }
};

TEST_F(AllReduce, AddsEveryKindOfNumber) {
  check<std::uint8_t>(Combine::sum, std::plus());
  check<std::int64_t>(Combine::sum, std::plus());
  check<float>(Combine::sum, std::plus());
  check<std::complex<double>>(Combine::sum, std::plus());
}

TEST_F(AllReduce, FindsTheExtremes) {
  check<int>(Combine::min, std::ranges::min);
  check<float>(Combine::max, std::ranges::max);
}

TEST_F(AllReduce, NanOnAnyRankPropagates) {
  for (const Combine how : {Combine::min, Combine::max, Combine::sum}) {
    for (int odd = 0; odd < comm.size(); ++odd) {
      const Tensor own = holding<double>({rank() == odd ? NAN : rank() + 1.0, 0}, {2});
      EXPECT_THAT(elements<double>(all_reduce(comm, own, how).local()), ElementsAre(IsNan(), 0));
    }
  }
}

TEST_F(AllReduce, RoundsAlikeOnEveryRankAndAtEveryPosition) {
  const Tensor one = random({1}, rank(), DType::float32);
  const Sharded sums = all_reduce(comm, copy_of(one.view().broadcast_to({100})));
  const std::vector<float> all =
      elements<float>(all_gather(Sharded::from_local(comm, sums.local())));
  for (std::size_t i = 0; i < all.size(); ++i) {
    // NCCL's own sum starts at another rank for each piece.
    EXPECT_EQ(all[i], all[tested_transport() == TransportKind::nccl ? i % 100 : 0]);
  }
}

TEST_F(AllReduce, WaitsForTheKernelThatWritesItsInput) {
  // A long product, with rank + 1 in every element. Nothing waits for it here.
  const Index n = tests_cuda() && !is_simulated() ? 4096 : 4;
  const Tensor a = copy_of(holding<double>({(rank() + 1.0) / n}, {1}).view().broadcast_to({n, n}));
  const Tensor ones = copy_of(holding<double>({1}, {1}).view().broadcast_to({n, n}));
  const Tensor product = blank_like(a, Order::row_major);
  const View last = product.view().slice(0, n - 1, n).slice(1, n - 1, n);
  matmul(ctx, a, ones, product);
  all_reduce(comm, last, last);
  EXPECT_THAT(elements<double>(last), ElementsAre(comm.size() * (comm.size() + 1) / 2));
}

}  // namespace
}  // namespace shoal::test
