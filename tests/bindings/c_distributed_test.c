// For 3 ranks, which hold 2, 0 and 1 of three matrices.

#include <shoal/distributed.h>
#include <stdio.h>
#include <string.h>

static int failures = 0;
static int rank = 0;

static void check(int holds, int line) {
  if (holds) return;
  printf("rank %d, line %d failed; the last error is: %s\n", rank, line, shoal_last_error());
  ++failures;
}

#define CHECK(condition) check(condition, __LINE__)
#define SUCCEEDS(call) CHECK((call) == SHOAL_SUCCESS)
#define REFUSED(call, cause) \
  CHECK((call) == SHOAL_INVALID_ARGUMENT && strstr(shoal_last_error(), cause) != NULL)
#define DOUBLES(data, ndim, ...) shoal_tensor(data, SHOAL_FLOAT64, ndim, (int64_t[]){__VA_ARGS__})

static int equal(const double* a, const double* b, int count) {
  while (count > 0 && *a++ == *b++) --count;
  return count == 0;
}

static const double matrices[12] = {1, 2, 0, 4, /**/ 2, 0, 0, 2, /**/ 1, 2, 2, 4};
static const int counts[3] = {2, 0, 1};

static void test_ops(shoal_communicator* comm) {
  double own[8];
  double result[8];
  double gathered[12] = {0};
  int32_t codes[2] = {7, 7};
  const DLTensor whole = DOUBLES(matrices, 3, 3, 2, 2);
  const DLTensor a = DOUBLES(own, 3, counts[rank], 2, 2);
  const DLTensor x = DOUBLES(result, 3, counts[rank], 2, 2);
  const DLTensor all = DOUBLES(gathered, 3, 3, 2, 2);
  const DLTensor status = shoal_tensor(codes, SHOAL_INT32, 1, a.shape);
  const shoal_part input = {&a, 0};
  const shoal_part output = {&x, 0};

  SUCCEEDS(shoal_scatter(comm, rank == 1 ? &whole : NULL, input, 1));
  CHECK(shoal_apply_sharded(comm, "inverse", &input, 1, &output, 1, NULL, NULL) ==
        SHOAL_NUMERICAL_ERROR);
  CHECK(strstr(shoal_last_error(), "2 (singular)") != NULL);
  SUCCEEDS(shoal_apply_sharded(comm, "inverse", &input, 1, &output, 1, &status, NULL));
  CHECK(codes[0] == (rank == 0 ? SHOAL_OK : rank == 1 ? 7 : SHOAL_SINGULAR));
  SUCCEEDS(shoal_gather(comm, output, rank == 2 ? &all : NULL, 2));
  CHECK(rank != 2 || equal(gathered, (double[]){1, -0.5, 0, 0.25, 0.5, 0, 0, 0.5}, 8));
  SUCCEEDS(shoal_all_gather(comm, input, &all));
  CHECK(equal(gathered, matrices, 12));

  const DLTensor total = DOUBLES(result, 2, 2, 2);
  SUCCEEDS(shoal_apply_sharded(comm, "sum", &input, 1, &(shoal_part){&total, SHOAL_REPLICATED}, 1,
                               NULL, SHOAL_OPTIONS({"axis", .number = 0})));
  CHECK(equal(result, (double[]){4, 4, 2, 10}, 4));

  // Ranks 1 and 2 each get one column of every matrix.
  const DLTensor columns = DOUBLES(result, 3, 3, 2, rank > 0);
  SUCCEEDS(shoal_reshard(comm, input, (shoal_part){&columns, 2}));
  CHECK(rank != 2 || equal(result, (double[]){2, 4, 0, 2, 2, 4}, 6));
}

static void test_collectives_and_misuse(shoal_communicator* comm) {
  double value = rank + 1;
  double other = 0;
  const DLTensor own = DOUBLES(&value, 1, 1);
  const DLTensor total = DOUBLES(&other, 1, 1);
  const shoal_part part = {&own, 0};
  const shoal_part missing = {rank == 1 ? NULL : &own, 0};

  // One rank's mistake is every rank's error, and the communicator survives it.
  REFUSED(shoal_all_reduce(comm, missing.local, &total, "sum"), "null pointer (on rank 1)");
  REFUSED(shoal_all_reduce(comm, &own, &total, rank == 2 ? "mean" : "sum"), "how is 'mean'");
  REFUSED(shoal_broadcast(comm, missing.local, 0), "null pointer");
  REFUSED(shoal_broadcast(comm, &own, 3), "root");
  REFUSED(shoal_gather(comm, part, NULL, 0), "null pointer (on rank 0)");
  REFUSED(shoal_reshard(comm, part, (shoal_part){&total, -1}), "axis");
  REFUSED(shoal_apply_sharded(comm, "cast", &missing, 1, &part, 1, NULL, NULL), "null pointer");
  REFUSED(shoal_apply_sharded(comm, rank ? "cast" : "cost", &part, 1, &part, 1, NULL, NULL),
          "no op 'cost'");
  REFUSED(shoal_apply_sharded(comm, rank ? "cast" : "sum", &part, 1, &part, 1, NULL, NULL),
          "disagree");
  REFUSED(shoal_apply_sharded(comm, "cast", &part, 1 + rank, &part, 1, NULL, NULL), "2 input(s)");
  REFUSED(shoal_broadcast(NULL, &own, 0), "communicator is a null pointer");

  REFUSED(shoal_arange_sharded(comm, missing, 1, 1), "null pointer (on rank 1)");

  SUCCEEDS(shoal_linspace_sharded(comm, part, 0, 1, 1));
  CHECK(value == rank / 2.0);
  SUCCEEDS(shoal_arange_sharded(comm, part, 1, 1));
  SUCCEEDS(shoal_all_reduce(comm, &own, &total, "sum"));
  CHECK(other == 6);
  SUCCEEDS(shoal_all_reduce(comm, &own, &total, "min"));
  CHECK(other == 1);
  SUCCEEDS(shoal_all_reduce(comm, &own, &total, "max"));
  CHECK(other == 3);
  SUCCEEDS(shoal_broadcast(comm, &own, 1));
  CHECK(value == 2);
}

int main(int argc, char** argv) {
  shoal_context* ctx = NULL;
  shoal_communicator* comm = NULL;
  SUCCEEDS(shoal_context_create(&ctx, NULL));
  REFUSED(shoal_communicator_create(&comm, ctx, MPI_COMM_WORLD, NULL), "MPI_Init");

  // The caller's communicator has the ranks in reverse.
  MPI_Init(&argc, &argv);
  MPI_Comm ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &ranks);
  MPI_Comm_rank(ranks, &rank);
  REFUSED(shoal_communicator_create(&comm, rank == 1 ? NULL : ctx, ranks, NULL), "on rank 1");
  const shoal_communicator_options pigeons = {.transport = "pigeons"};
  REFUSED(shoal_communicator_create(&comm, ctx, ranks, &pigeons), "'pigeons'");
  CHECK(comm == NULL);
  const shoal_communicator_options options = {.timeout = 60, .message_bytes = 16};
  SUCCEEDS(shoal_communicator_create(&comm, ctx, ranks, &options));
  shoal_context_destroy(ctx);

  DLDevice gpu = {kDLCPU, -1};
  SUCCEEDS(shoal_local_gpu(ranks, &gpu));
  CHECK(gpu.device_type == kDLCUDA && gpu.device_id >= 0);
  test_ops(comm);
  test_collectives_and_misuse(comm);

  MPI_Finalize();
  shoal_communicator_destroy(comm);
  return failures == 0 ? 0 : 1;
}
