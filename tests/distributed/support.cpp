#include "tests/distributed/support.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <memory>
#include <string_view>
#include <typeinfo>

#include "src/scalar.hpp"

namespace shoal::test {
namespace {

std::uint8_t next_byte(std::uint32_t& state) {
  state = state * 1664525 + 1013904223;
  return static_cast<std::uint8_t>(state >> 24);
}

}  // namespace

TransportKind tested_transport() {
  if (!tests_cuda()) return TransportKind::mpi;
  const char* const name = std::getenv("SHOAL_TEST_TRANSPORT");
  return name != nullptr && std::string_view(name) == "nccl" ? TransportKind::nccl
                                                             : TransportKind::staged;
}

CommunicatorOptions tested_options(std::chrono::seconds timeout) {
  // Ranks that share a real GPU take turns on it, and each message waits for a turn.
  const bool is_slow = tests_cuda() && !is_simulated();
  return {
      .timeout = timeout, .message_bytes = is_slow ? 1008 : 112, .transport = tested_transport()};
}

Tensor DistributedTest::patterned(DType dtype, const Shape& shape) {
  const Tensor tensor(host, dtype, shape);
  std::uint32_t state = 1;
  std::generate_n(static_cast<std::uint8_t*>(tensor.view().data()), tensor.count() * size_of(dtype),
                  [&] { return next_byte(state); });
  return copy_of(tensor);
}

Tensor DistributedTest::random(const Shape& shape, std::uint64_t seed, DType dtype) {
  const Tensor tensor(host, dtype, shape);
  if (is_floating(dtype)) {
    random_uniform(host, tensor.view().reshape({1, tensor.count()}), {.seed = seed});
    return copy_of(tensor);
  }
  auto state = static_cast<std::uint32_t>(seed);
  auto* const data = static_cast<std::uint8_t*>(tensor.view().data());
  for (std::size_t i = 0; i < tensor.count() * size_of(dtype); ++i) {
    data[i] = i % size_of(dtype) == 0 ? next_byte(state) % (dtype == DType::boolean ? 2 : 7) : 0;
  }
  return copy_of(tensor);
}

Tensor DistributedTest::invertible(const Shape& shape, std::uint64_t seed, DType dtype) {
  const Tensor tensor = on_host(random(shape, seed, dtype));
  const Index n = shape.back();
  with_floating_type(dtype, [&]<class T>(T /*type*/) {
    for (Index i = 0; i < tensor.count(); ++i) {
      if (i % n == i / n % n) tensor.data_as<T>()[i] += static_cast<Real<T>>(2 * n + 1);
    }
  });
  return copy_of(tensor);
}

Tensor DistributedTest::blank_like(const ConstView& model, Order order) {
  const bool padded = order == Order::padded_and_reversed;
  Shape outer = model.shape();
  for (Index& extent : outer) extent += padded ? 1 : 0;
  const Tensor memory(ctx, model.dtype(),
                      order == Order::column_major ? Layout::column_major(outer) : Layout(outer));
  const std::vector<std::uint8_t> filler(memory.count() * size_of(model.dtype()), 0xAB);
  copy(ctx, ConstView(filler.data(), model.dtype(), memory.layout()), memory);
  View view = memory.view();
  for (int axis = 0; padded && axis < model.rank(); ++axis) {
    view = view.slice(axis, 1, outer[axis], axis == 0 ? -1 : 1);
  }
  return Tensor(view, std::make_shared<Tensor>(memory));
}

Tensor DistributedTest::copy_of(const ConstView& values, Order order) {
  Tensor tensor = blank_like(values, order);
  copy(ctx, values, tensor);
  return tensor;
}

Tensor DistributedTest::on_host(const ConstView& values) {
  Tensor tensor(host, values.dtype(), values.shape());
  copy(ctx, values, tensor);
  return tensor;
}

std::vector<std::uint8_t> DistributedTest::bytes(const ConstView& values) {
  std::vector<std::uint8_t> packed(values.count() * size_of(values.dtype()));
  copy(ctx, values, View(packed.data(), values.dtype(), Layout(values.shape())));
  return packed;
}

std::vector<Index> DistributedTest::uneven(Index extent) const {
  std::vector<Index> counts(comm.size());
  for (int r = last_rank(); r > 0; --r) {
    counts[r] = r == 1 && comm.size() > 2 ? 0 : (3 * extent + 3) / 5;
    extent -= counts[r];
  }
  counts[0] = extent;
  return counts;
}

ConstView DistributedTest::own_part(const ConstView& whole, const Distribution& parts) const {
  if (parts.is_replicated()) return whole;
  return whole.slice(parts.axis(), parts.first(rank()), parts.last(rank()));
}

Sharded DistributedTest::distribute(const ConstView& whole, const Distribution& distribution,
                                    Order order) {
  const Tensor part = copy_of(own_part(whole, distribution), order);
  return distribution.is_replicated() ? Sharded::replicated(comm, part)
                                      : Sharded::from_local(comm, part, distribution.axis());
}

Sharded DistributedTest::split(const ConstView& whole, int axis, Order order) {
  return distribute(whole, Distribution::split(axis, uneven(whole.shape()[axis])), order);
}

void DistributedTest::expect_holds(const Sharded& tensor, const ConstView& whole) {
  ASSERT_EQ(to_string(tensor.shape()), to_string(whole.shape()));
  EXPECT_EQ(bytes(tensor.local()), bytes(own_part(whole, tensor.distribution())));
}

void DistributedTest::expect_result(const Sharded& result, const ConstView& expected, Index terms) {
  if (tests_cuda() && !is_simulated()) terms = std::max<Index>(terms, 8);
  if (terms == 0 || !is_floating(expected.dtype())) return expect_holds(result, expected);
  ASSERT_EQ(to_string(result.shape()), to_string(expected.shape()));
  with_floating_type(expected.dtype(), [&]<class T>(T /*type*/) {
    const std::vector<T> got = elements<T>(result.local());
    const std::vector<T> wanted = elements<T>(own_part(expected, result.distribution()));
    for (std::size_t i = 0; i < got.size(); ++i) {
      const bool both_nan = std::isnan(std::abs(got[i])) && std::isnan(std::abs(wanted[i]));
      if (got[i] == wanted[i] || both_nan) continue;
      const double scale = std::abs(wanted[i]) + std::sqrt(terms);
      EXPECT_LE(std::abs(got[i] - wanted[i]), 4 * terms * kEpsilon<T> * scale) << "element " << i;
    }
  });
}

std::string DistributedTest::common_error_of(const std::type_info& type,
                                             const std::function<void()>& call) {
  std::string text;
  try {
    call();
    ADD_FAILURE() << "nothing was thrown";
  } catch (const std::exception& error) {
    text = error.what();
    EXPECT_TRUE(typeid(error) == type) << typeid(error).name() << ": " << text;
  }
  std::array<char, 4096> first{};
  text.copy(first.data(), first.size() - 1);
  MPI_Bcast(first.data(), first.size(), MPI_CHAR, 0, MPI_COMM_WORLD);
  EXPECT_EQ(text, first.data());
  return text;
}

}  // namespace shoal::test
