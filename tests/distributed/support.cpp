#include "tests/distributed/support.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <typeinfo>

namespace shoal::test {

Tensor DistributedTest::patterned(DType dtype, const Shape& shape) {
  Tensor tensor(ctx, dtype, shape);
  auto* const data = static_cast<std::uint8_t*>(tensor.view().data());
  std::uint32_t state = 1;
  std::generate_n(data, tensor.count() * size_of(dtype), [&] {
    state = state * 1664525 + 1013904223;
    return static_cast<std::uint8_t>(state >> 24);
  });
  return tensor;
}

Tensor DistributedTest::random(const Shape& shape, std::uint64_t seed, DType dtype) {
  Tensor tensor(ctx, dtype, shape);
  random_uniform(ctx, tensor, {.seed = seed});
  return tensor;
}

Tensor DistributedTest::blank_like(const ConstView& model, Order order) {
  const bool padded = order == Order::padded_and_reversed;
  Shape outer = model.shape();
  for (Index& extent : outer) extent += padded ? 1 : 0;
  const Tensor memory(ctx, model.dtype(),
                      order == Order::column_major ? Layout::column_major(outer) : Layout(outer));
  auto* data = static_cast<std::byte*>(memory.view().data());
  std::memset(data, 0xAB, memory.count() * size_of(model.dtype()));
  Strides strides = memory.strides();
  if (padded && model.rank() > 0) {
    data += model.shape()[0] * strides[0] * size_of(model.dtype());
    strides[0] = -strides[0];
  }
  return Tensor(View(data, model.dtype(), Layout(model.shape(), strides)),
                std::make_shared<Tensor>(memory));
}

Tensor DistributedTest::copy_of(const ConstView& values, Order order) {
  Tensor tensor = blank_like(values, order);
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
    counts[r] = r == 1 && comm.size() > 2 ? 0 : (2 * extent + 2) / 5;
    extent -= counts[r];
  }
  counts[0] = extent;
  return counts;
}

Sharded DistributedTest::split(const ConstView& whole, int axis, Order order) {
  const Distribution parts = Distribution::split(axis, uneven(whole.shape()[axis]));
  const ConstView part = whole.slice(axis, parts.first(rank()), parts.last(rank()));
  return Sharded::from_local(comm, copy_of(part, order), axis);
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
