// Views in Kokkos's default space, which is a GPU's wherever Kokkos has CUDA.

#include "shoal/kokkos_dual_view.hpp"
#include "tests/support/fixture.hpp"

namespace shoal::test {
namespace {

using Space = Kokkos::DefaultExecutionSpace;
using Matrices = Kokkos::View<double***>;

/// Matrix m becomes [[0, m], [2, 0]], in the order of the space's stream.
void fill_matrices(const Matrices& a) {
  Kokkos::parallel_for(
      a.extent(0), KOKKOS_LAMBDA(int m) {
        a(m, 0, 1) = m;
        a(m, 1, 0) = 2;
      });
}

int count_identities(const KokkosView<const double***>& p) {
  int count = 0;
  Kokkos::parallel_reduce(
      p.extent(0),
      KOKKOS_LAMBDA(int m, int& sum) {
        const auto near = [](double value) { return value > 1 - 1e-15 && value < 1 + 1e-15; };
        sum += near(p(m, 0, 0)) && near(p(m, 1, 1)) && p(m, 0, 1) == 0 && p(m, 1, 0) == 0 ? 1 : 0;
      },
      count);
  return count;
}

TEST(DefaultSpace, CallsAreOrderedWithKokkosKernels) {
  Context ctx = context_for(Space{});
  const Matrices a("a", 100000, 2, 2);
  const Matrices x("x", 100000, 2, 2);
  const Kokkos::View<int*> status("status", 100000);
  fill_matrices(a);
  inverse(ctx, a, x, {.status = status});
  const Tensor product = matmul(ctx, x, a);
  EXPECT_EQ(count_identities(as_view<const double***>(product)), 99999);
  const auto on_host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace{}, status);
  EXPECT_EQ(on_host(0), Status::singular);
  EXPECT_EQ(on_host(99999), Status::ok);
}

TEST(DefaultSpace, ADualViewIsAMirroredTensor) {
  using Side = Mirrored::Side;
  Context ctx = context_for(Space{});
  Kokkos::DualView<double**> dual("dual", 2, 2);
  Mirrored mirror = mirrored(ctx, dual);
  dual.view_host()(0, 0) = 2;
  dual.view_host()(1, 1) = 4;
  dual.modify_host();
  EXPECT_EQ(mirror.is_stale(Side::device), dual.need_sync_device());

  const View a = mirror.modify(Side::device);
  EXPECT_EQ(a.data(), dual.view_device().data());
  EXPECT_FALSE(dual.need_sync_device());
  inverse(ctx, a, a);
  dual.sync_host();
  EXPECT_EQ(dual.view_host()(1, 1), 0.25);
  EXPECT_FALSE(mirror.is_stale(Side::host));

  inverse(ctx, mirror.modify(Side::device), a);
  EXPECT_EQ(mirror.read(Side::host).at<double>({1, 1}), 4);
  EXPECT_FALSE(dual.need_sync_host());
}

}  // namespace
}  // namespace shoal::test
