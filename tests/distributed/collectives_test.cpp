#include <sys/mman.h>

#include <memory>
#include <optional>

#include "tests/distributed/support.hpp"

namespace shoal::test {
namespace {

class Collectives : public DistributedTest {
 protected:
  /// Runs `check` for many tensors, axes, roots and orders. Orders differ between ranks.
  void for_each_case(const std::function<void(const Tensor&, int, int, Order, Order)>& check) {
    int turn = 0;
    for (const DType dtype : {DType::uint8, DType::float32, DType::complex128}) {
      for (const Shape& shape : {Shape{301}, Shape{7, 3, 5}, Shape{2, 1, 9, 4}, Shape{0, 3, 3}}) {
        for (int axis = 0; axis < shape.rank(); ++axis) {
          for (int variant = 0; variant < 9; ++variant) {
            const int root = turn++ % comm.size();
            if (tests_cuda() && turn % 4 != 0) continue;
            const int skew = variant % 2 == 0 ? 0 : rank();
            SCOPED_TRACE(testing::Message() << name_of(dtype) << to_string(shape) << " axis "
                                            << axis << " root " << root << " variant " << variant);
            check(patterned(dtype, shape), axis, root, kOrders[variant / 3],
                  kOrders[(variant + skew) % 3]);
          }
        }
      }
    }
  }

  LocalArray only_on(int root, const Tensor& tensor) {
    return rank() == root ? LocalArray(tensor) : LocalArray(std::nullopt);
  }
};

TEST_F(Collectives, FromLocalSharesTheMemoryAndFindsTheCounts) {
  const Tensor values = random({3, rank(), 4}, 1);
  const Sharded all = Sharded::from_local(comm, values.view(), 1);
  EXPECT_EQ(all.local().const_view().data(), values.const_view().data());
  EXPECT_EQ(all.shape(), Shape(3, comm.size() * last_rank() / 2, 4));
  EXPECT_EQ(all.distribution().count(last_rank()), last_rank());
  EXPECT_EQ(all.distribution().first(rank()), rank() * (rank() - 1) / 2);
  EXPECT_FALSE(Sharded::from_local(comm, values.const_view(), 1).local().writable());
}

TEST_F(Collectives, ScatterGivesEachRankItsPart) {
  for_each_case([&](const Tensor& whole, int axis, int root, Order whole_order, Order part_order) {
    const LocalArray source = only_on(root, copy_of(whole, whole_order));
    const Sharded expected = split(whole, axis);
    const Sharded made = scatter(comm, source, root, {axis, uneven(whole.shape()[axis])});
    EXPECT_EQ(to_string(made), to_string(expected));
    EXPECT_EQ(bytes(made.local()), bytes(expected.local()));
    const Sharded given = Sharded::from_local(comm, blank_like(made.local(), part_order), axis);
    scatter(source, given, root);
    EXPECT_EQ(bytes(given.local()), bytes(expected.local()));
  });
}

TEST_F(Collectives, ScatterBalancesByDefault) {
  const Sharded parts = scatter(comm, patterned(DType::int32, {2 * comm.size() + 1, 2}), 0);
  EXPECT_EQ(parts.local().shape(), Shape(rank() == 0 ? 3 : 2, 2));
}

TEST_F(Collectives, GatherJoinsThePartsOnTheRoot) {
  for_each_case([&](const Tensor& whole, int axis, int root, Order whole_order, Order part_order) {
    const Sharded parts = split(whole, axis, part_order);
    const Tensor made = gather(parts, root);
    const Tensor given = blank_like(whole, whole_order);
    gather(parts, only_on(root, given), root);
    if (rank() != root) {
      EXPECT_EQ(made.count(), 0);
      return;
    }
    EXPECT_EQ(made.shape(), whole.shape());
    EXPECT_EQ(bytes(made), bytes(whole));
    EXPECT_EQ(bytes(given), bytes(whole));
  });
}

TEST_F(Collectives, AllGatherJoinsThePartsEverywhere) {
  for_each_case([&](const Tensor& whole, int axis, int, Order part_order, Order whole_order) {
    const Sharded parts = split(whole, axis, part_order);
    EXPECT_EQ(bytes(all_gather(parts)), bytes(whole));

    const Tensor given = blank_like(whole, whole_order);
    const Distribution& bounds = parts.distribution();
    const View place = given.view().slice(axis, bounds.first(rank()), bounds.last(rank()));
    copy(ctx, parts.local(), place);
    all_gather(Sharded::from_local(comm, place, axis), given);
    EXPECT_EQ(bytes(given), bytes(whole));
  });
}

TEST_F(Collectives, AllGatherJoinsEqualParts) {
  const Tensor whole = patterned(DType::complex64, {2 * comm.size(), 5, 2 * comm.size()});
  for (const int axis : {0, 2}) {
    for (const Order order : kOrders) {
      const Distribution equal = Distribution::balanced(axis, 2 * comm.size(), comm.size());
      EXPECT_EQ(bytes(all_gather(distribute(whole, equal, order))), bytes(whole));
    }
  }
}

TEST_F(Collectives, BroadcastCopiesTheRootsArray) {
  for_each_case([&](const Tensor& whole, int, int root, Order root_order, Order own_order) {
    const Sharded made = broadcast(comm, only_on(root, copy_of(whole, root_order)), root);
    EXPECT_TRUE(made.distribution().is_replicated());
    EXPECT_EQ(made.shape(), whole.shape());
    EXPECT_EQ(bytes(made.local()), bytes(whole));
    EXPECT_EQ(bytes(all_gather(made)), bytes(whole));

    const Tensor own = rank() == root ? copy_of(whole, root_order) : blank_like(whole, own_order);
    broadcast(Sharded::replicated(comm, own), root);
    EXPECT_EQ(bytes(own), bytes(whole));
  });
}

TEST_F(Collectives, ScalarsTravelToo) {
  const Sharded shared = broadcast(comm, holding<int>({10 + rank()}, {}), last_rank());
  EXPECT_EQ(elements<int>(shared.local()), std::vector{10 + last_rank()});
  EXPECT_EQ(gather(shared, 0).count(), rank() == 0 ? 1 : 0);
}

TEST_F(Collectives, AllocatingFormsKeepTheAxisOrder) {
  const Tensor whole = copy_of(patterned(DType::float64, {20, 3, 4}), Order::column_major);
  const Sharded parts = scatter(comm, only_on(0, whole), 0);
  EXPECT_EQ(parts.local().layout(), Layout::column_major(parts.local().shape()));
  EXPECT_EQ(all_gather(parts).layout(), whole.layout());
}

TEST_F(Collectives, TheCallersMessagesAreLeftAlone) {
  int received = -1;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  const Tensor whole = patterned(DType::int32, {9});
  EXPECT_EQ(bytes(all_gather(split(whole, 0))), bytes(whole));
  const int sent = 77;
  MPI_Send(&sent, 1, MPI_INT, rank(), 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_EQ(received, sent);
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
  EXPECT_EQ(handler, MPI_ERRORS_ARE_FATAL);
}

TEST_F(Collectives, WorkOnASubCommunicatorBesideTheWhole) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank() % 2, rank(), &half);
  const Communicator alike(ctx, half, tested_options());
  MPI_Comm_free(&half);
  const Tensor own = holding<int>({rank()}, {1});
  const Sharded in_half = Sharded::from_local(alike, own);
  const Sharded in_whole = Sharded::from_local(comm, own);
  std::vector<int> all;
  std::vector<int> same_parity;
  for (int r = 0; r < comm.size(); ++r) {
    all.push_back(r);
    if (r % 2 == rank() % 2) same_parity.push_back(r);
  }
  for (int turn = 0; turn < 2; ++turn) {
    // The halves make different numbers of calls.
    for (int i = 0; i <= rank() % 2; ++i)
      EXPECT_EQ(elements<int>(all_gather(in_half)), same_parity);
    EXPECT_EQ(elements<int>(all_gather(in_whole)), all);
  }
}

using Large = DistributedTest;

TEST_F(Large, ThreeShardsOfAGibibyteGather) {
  constexpr Index kShard = Index{1} << 30;
  // Pages that are only read share one page of zeros.
  void* const memory = mmap(nullptr, kShard, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  const View part = view(static_cast<std::uint8_t*>(memory), {kShard});
  part.at<std::uint8_t>({0}) = 1 + rank();
  part.at<std::uint8_t>({kShard - 1}) = 101 + rank();
  const Tensor whole = gather(Sharded::from_local(Communicator(ctx, MPI_COMM_WORLD), part), 0);
  munmap(memory, kShard);
  if (rank() != 0) return;
  EXPECT_GT(whole.count(), Index{1} << 31);
  for (int r = 0; r < comm.size(); ++r) {
    EXPECT_EQ(whole.at<std::uint8_t>({r * kShard}), 1 + r);
    EXPECT_EQ(whole.at<std::uint8_t>({(r + 1) * kShard - 1}), 101 + r);
  }
}

TEST_F(Large, MoreThan2To31ElementsAreResharded) {
  constexpr Index kRow = (Index{1} << 30) + 3;
  const Communicator plain(ctx, MPI_COMM_WORLD);
  // Each row repeats one value, so the source takes no memory.
  const std::array<std::uint8_t, 2> rows{5, 7};
  const Shape own{rank() == 0 ? 2 : 0, kRow};
  const Sharded source = Sharded::from_local(plain, view(rows.data(), own, {1, 0}));
  const Sharded columns = reshard(source, Distribution::balanced(1, kRow, comm.size()));
  EXPECT_GT(columns.shape().count(), Index{1} << 31);
  for (const Index column : {Index{0}, columns.local().shape()[1] - 1}) {
    EXPECT_EQ(columns.local().at<std::uint8_t>({0, column}), 5);
    EXPECT_EQ(columns.local().at<std::uint8_t>({1, column}), 7);
  }
}

}  // namespace
}  // namespace shoal::test
