// The elementwise ops, the reductions and convolution on views in Kokkos's default space.

#include <gtest/gtest.h>

#include "shoal/kokkos.hpp"
#include "shoal/shoal.hpp"

namespace shoal::test {
namespace {

TEST(TensorOps, TakeKokkosViews) {
  Context ctx = context_for(Kokkos::DefaultExecutionSpace{});
  const Kokkos::View<float***, Kokkos::LayoutLeft> x("x", 2, 1, 4);
  const Kokkos::View<float***> w("w", 1, 1, 2);
  const Kokkos::View<float*> bias("bias", 1);
  const Kokkos::View<float***> y("y", 2, 1, 3);
  const Kokkos::View<std::int8_t***> q("q", 2, 1, 3);
  const Kokkos::View<std::int64_t*> totals("totals", 2);
  arange(ctx, x);
  fill(ctx, w, 1);
  fill(ctx, bias, 10);
  conv(ctx, x, w, y, {.bias = bias});
  subtract(ctx, Kokkos::View<const float***>(y), 14, q, {.relu = true, .out = Quantization{0.5}});
  sum(ctx, q, totals, {.axes = {1, 2}});
  const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace{}, totals);
  EXPECT_EQ(host(0), 2 * (0 + 0 + 1));
  EXPECT_EQ(host(1), 2 * (5 + 7 + 9));
}

TEST(TensorOps, ReorderKokkosViewsIntoBlocks) {
  Context ctx = context_for(Kokkos::DefaultExecutionSpace{});
  const Kokkos::View<double***, Kokkos::LayoutLeft> x("x", 1, 3, 2);
  const Kokkos::View<double****> blocks("blocks", 1, 2, 2, 2);
  linspace(ctx, x, 1, 6);
  fill(ctx, blocks, -1);
  reorder(ctx, x, {blocks, 3});
  const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace{}, blocks);
  EXPECT_EQ(host(0, 0, 1, 1), 4);
  EXPECT_EQ(host(0, 1, 0, 0), 5);
  EXPECT_EQ(host(0, 1, 0, 1), 0);
}

}  // namespace
}  // namespace shoal::test
