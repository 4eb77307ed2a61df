// Kokkos views, in the default memory space, as the way in and out.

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
  Kokkos::View<double***, Layout> triangles() {
    const Kokkos::View<double***, Layout> a("a", rank(), 2, 2);
    const auto mirror = Kokkos::create_mirror_view(a);
    for (int i = 0; i < rank(); ++i) {
      mirror(i, 0, 0) = first() + i + 1;
      mirror(i, 0, 1) = 1;
      mirror(i, 1, 1) = 2;
    }
    Kokkos::deep_copy(a, mirror);
    return a;
  }

  [[nodiscard]] int first() const { return rank() * (rank() - 1) / 2; }

  template <class Layout>
  void expect_inverted() {
    // The view is a temporary, which the sharded tensor keeps alive.
    const Sharded inverses = inverse(Sharded::from_local(ranks, triangles<Layout>()));
    const Tensor mine = on_host(as_view<double***>(inverses.local()));
    EXPECT_EQ(mine.shape()[0], rank());
    for (int i = 0; i < rank(); ++i) {
      EXPECT_DOUBLE_EQ(mine.at<double>({i, 0, 0}), 1.0 / (first() + i + 1));
    }
    const Tensor all = on_host(gather(inverses, 0));
    EXPECT_EQ(all.shape()[0], rank() == 0 ? comm.size() * last_rank() / 2 : 0);
    for (int m = 0; m < all.shape()[0]; ++m) {
      EXPECT_DOUBLE_EQ(all.at<double>({m, 0, 1}), -0.5 / (m + 1));
    }
  }

  Context space = context_for(Kokkos::DefaultExecutionSpace{});
  Communicator ranks{space, MPI_COMM_WORLD};
};

TEST_F(KokkosViews, AreInvertedAndGathered) {
  expect_inverted<Kokkos::LayoutRight>();
  expect_inverted<Kokkos::LayoutLeft>();
}

TEST_F(KokkosViews, AreSharedAndKeptAlive) {
  const auto a = triangles<Kokkos::LayoutLeft>();
  const int users = a.use_count();
  const Sharded all = Sharded::from_local(ranks, a);
  EXPECT_EQ(all.local().const_view().data(), a.data());
  EXPECT_EQ(a.use_count(), users + 1);
}

TEST_F(KokkosViews, SubviewsAreScatteredAndFilled) {
  const int count = rank() == 0 ? 3 * comm.size() : 0;
  const Kokkos::View<double**, Kokkos::LayoutLeft> table("table", count, 5);
  const auto mirror = Kokkos::create_mirror_view(table);
  for (int i = 0; i < count; ++i) mirror(i, 2) = i;
  Kokkos::deep_copy(table, mirror);
  const auto columns = Kokkos::subview(table, Kokkos::ALL, std::pair(1, 3));
  const Sharded parts = scatter(ranks, columns, 0);
  EXPECT_EQ(on_host(parts.local()).at<double>({2, 1}), 3 * rank() + 2);
  gather(parts, Kokkos::subview(table, Kokkos::ALL, std::pair(3, 5)), 0);
  Kokkos::deep_copy(mirror, table);
  for (int i = 0; i < count; ++i) EXPECT_EQ(mirror(i, 4), i);
}

}  // namespace
}  // namespace shoal::test
