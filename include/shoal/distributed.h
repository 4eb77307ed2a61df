// Collectives and ops across ranks, for C99.
//
// Every function that returns a shoal_result is collective. If it fails on one rank, or the ranks'
// arguments differ, it returns the same result and message on all. All are complete on return.

#ifndef SHOAL_DISTRIBUTED_H
#define SHOAL_DISTRIBUTED_H

#include <mpi.h>

#include "shoal/shoal.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct shoal_communicator shoal_communicator;

/// Zeros and nulls are the defaults.
typedef struct shoal_communicator_options {
  /// Seconds that a rank waits for the others; 30 minutes by default.
  double timeout;
  /// Longer transfers are cut into messages of this size.
  int64_t message_bytes;
  /// "mpi", "staged" or "nccl".
  const char* transport;
} shoal_communicator_options;

/// Works on a duplicate of `ranks`, and keeps `ctx` alive. `options` may be null. On failure
/// `*comm` is null.
shoal_result shoal_communicator_create(shoal_communicator** comm, shoal_context* ctx,
                                       MPI_Comm ranks, const shoal_communicator_options* options);
/// `comm` may be null, and MPI may have been finalised.
void shoal_communicator_destroy(shoal_communicator* comm);

/// This rank's GPU: its place among the ranks on its node, modulo the GPUs that it can see.
shoal_result shoal_local_gpu(MPI_Comm ranks, DLDevice* device);

/// The axis of a tensor of which every rank holds a copy. It is not -1, so that an axis counted
/// from the end is refused and not mistaken for this.
#define SHOAL_REPLICATED INT32_MIN

/// This rank's part of a tensor. The whole is the ranks' parts joined along `axis`, in the order of
/// the ranks. Their extents along it may differ, and may be 0.
typedef struct shoal_part {
  const DLTensor* local;
  int axis;
} shoal_part;

/// shoal_apply() on whole tensors, however they are split. `status` is given on all ranks or none.
/// It is split as is the first operand, outputs first, that is split along a batch axis.
shoal_result shoal_apply_sharded(shoal_communicator* comm, const char* op, const shoal_part* inputs,
                                 int input_count, const shoal_part* outputs, int output_count,
                                 const DLTensor* status, const shoal_option* options);

/// These count over the whole tensor.
shoal_result shoal_arange_sharded(shoal_communicator* comm, shoal_part out, double start,
                                  double step);
shoal_result shoal_linspace_sharded(shoal_communicator* comm, shoal_part out, double start,
                                    double stop, int endpoint);

/// In these two, `whole` is ignored except on the root.
shoal_result shoal_scatter(shoal_communicator* comm, const DLTensor* whole, shoal_part part,
                           int root);
shoal_result shoal_gather(shoal_communicator* comm, shoal_part part, const DLTensor* whole,
                          int root);

shoal_result shoal_all_gather(shoal_communicator* comm, shoal_part part, const DLTensor* whole);

/// Overwrites every rank's tensor with the root's.
shoal_result shoal_broadcast(shoal_communicator* comm, const DLTensor* tensor, int root);

/// Copies a tensor from one split to another: along another axis, or with other counts.
shoal_result shoal_reshard(shoal_communicator* comm, shoal_part from, shoal_part to);

/// `how` is "sum", "min" or "max". All ranks get the same bits. `total` may be `own`.
shoal_result shoal_all_reduce(shoal_communicator* comm, const DLTensor* own, const DLTensor* total,
                              const char* how);

#ifdef __cplusplus
}
#endif

#endif
