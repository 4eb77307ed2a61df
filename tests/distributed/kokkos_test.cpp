// Kokkos views as the way in and out.

#include "shoal/kokkos.hpp"

#include "tests/distributed/support.hpp"

namespace shoal::test {
namespace {

class KokkosViews : public DistributedTest {
 protected:
  static void SetUpTestSuite() { Kokkos::initialize(); }
  static void TearDownTestSuite() { Kokkos::finalize(); }

  /// Rank r has r matrices. Matrix m of the whole batch is [[m + 1, 1], [0, 2]].
  template <class Layout>
  Kokkos::View<double***, Layout, Kokkos::HostSpace> triangles() {
    const Kokkos::View<double***, Layout, Kokkos::HostSpace> a("a", rank(), 2, 2);
    for (int i = 0; i < rank(); ++i) {
      a(i, 0, 0) = first() + i + 1;
      a(i, 0, 1) = 1;
      a(i, 1, 1) = 2;
    }
    return a;
  }

  [[nodiscard]] int first() const { return rank() * (rank() - 1) / 2; }

  template <class Layout>
  void expect_inverted() {
    // The view is a temporary, which the sharded tensor keeps alive.
    const Sharded inverses = inverse(Sharded::from_local(comm, triangles<Layout>()));
    const auto mine = as_view<double***, Kokkos::HostSpace>(inverses.local());
    EXPECT_EQ(mine.extent_int(0), rank());
    for (int i = 0; i < rank(); ++i) EXPECT_DOUBLE_EQ(mine(i, 0, 0), 1.0 / (first() + i + 1));
    const Tensor whole = gather(inverses, 0);
    const auto all = as_view<double***, Kokkos::HostSpace>(whole);
    EXPECT_EQ(all.extent_int(0), rank() == 0 ? comm.size() * last_rank() / 2 : 0);
    for (int m = 0; m < all.extent_int(0); ++m) EXPECT_DOUBLE_EQ(all(m, 0, 1), -0.5 / (m + 1));
  }
};

TEST_F(KokkosViews, AreInvertedAndGathered) {
  expect_inverted<Kokkos::LayoutRight>();
  expect_inverted<Kokkos::LayoutLeft>();
}

TEST_F(KokkosViews, AreSharedAndKeptAlive) {
  const auto a = triangles<Kokkos::LayoutLeft>();
  const int users = a.use_count();
  const Sharded all = Sharded::from_local(comm, a);
  EXPECT_EQ(all.local().const_view().data(), a.data());
  EXPECT_EQ(a.use_count(), users + 1);
}

TEST_F(KokkosViews, SubviewsAreScatteredAndFilled) {
  const int count = rank() == 0 ? 3 * comm.size() : 0;
  const Kokkos::View<double**, Kokkos::LayoutLeft, Kokkos::HostSpace> table("table", count, 5);
  for (int i = 0; i < count; ++i) table(i, 2) = i;
  const auto columns = Kokkos::subview(table, Kokkos::ALL, std::pair(1, 3));
  const Sharded parts = scatter(comm, columns, 0);
  EXPECT_EQ(parts.local().at<double>({2, 1}), 3 * rank() + 2);
  gather(parts, Kokkos::subview(table, Kokkos::ALL, std::pair(3, 5)), 0);
  for (int i = 0; i < count; ++i) EXPECT_EQ(table(i, 4), i);
}

}  // namespace
}  // namespace shoal::test
