// shoal for C99, on DLPack tensors. It needs no MPI; <shoal/distributed.h> adds the collectives.
//
// Shapes, options and results are those of the C++ functions. A DLTensor is read during the call
// only, and its memory is never copied. Null strides mean packed row-major.

#ifndef SHOAL_SHOAL_H
#define SHOAL_SHOAL_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// What a call returns. The numbers are also the exit statuses of the shoal program.
typedef enum shoal_result {
  SHOAL_SUCCESS = 0,
  /// Some matrices failed and no status was given. The rest of the batch is complete.
  SHOAL_NUMERICAL_ERROR = 1,
  /// Bad usage or input. No output was written.
  SHOAL_INVALID_ARGUMENT = 2,
  /// A failure of the machine: memory, device or network.
  SHOAL_SYSTEM_ERROR = 3
} shoal_result;

/// The message of the calling thread's last failed call, until its next one. Empty if none.
const char* shoal_last_error(void);

/// The values in a status tensor, which holds one int32 for each matrix.
enum {
  SHOAL_OK = 0,
  SHOAL_SINGULAR = 1,
  SHOAL_NOT_POSITIVE_DEFINITE = 2,
  SHOAL_NON_FINITE = 3,
  SHOAL_NOT_CONVERGED = 4,
  SHOAL_INVALID_PIVOTS = 5
};

// Contexts

/// Where ops run, and the scratch memory that they reuse. Use it from one thread at a time.
typedef struct shoal_context shoal_context;

/// All zeros is the CPU, with the caller's OpenMP threads.
typedef struct shoal_context_options {
  /// kDLCPU, or kDLCUDA with an ordinal. -1 is the calling thread's current GPU.
  DLDevice device;
  /// The cudaStream_t on which work is queued. Null is CUDA's default stream.
  void* stream;
  /// Makes a CUDA context create a stream instead.
  int own_stream;
  /// The most CPU threads that a call uses.
  int threads;
  /// "automatic" or null, "vendor" or "native".
  const char* algorithm;
} shoal_context_options;

/// `options` may be null. On failure `*ctx` is null.
shoal_result shoal_context_create(shoal_context** ctx, const shoal_context_options* options);
/// `ctx` may be null.
void shoal_context_destroy(shoal_context* ctx);

/// Waits for all work queued through the context. CPU calls are complete when they return.
shoal_result shoal_synchronize(shoal_context* ctx);

/// Makes calls use this memory on the context's device, and allocate none. 0 bytes undoes that.
shoal_result shoal_set_workspace(shoal_context* ctx, void* memory, size_t bytes);

// Tensors

static inline DLDataType shoal_dtype(uint8_t code, uint8_t bits) {
  const DLDataType dtype = {code, bits, 1};
  return dtype;
}

#define SHOAL_BOOL shoal_dtype(6, 8)  // kDLBool, which DLPack names from 0.8 on.
#define SHOAL_INT8 shoal_dtype(kDLInt, 8)
#define SHOAL_UINT8 shoal_dtype(kDLUInt, 8)
#define SHOAL_INT32 shoal_dtype(kDLInt, 32)
#define SHOAL_INT64 shoal_dtype(kDLInt, 64)
#define SHOAL_FLOAT32 shoal_dtype(kDLFloat, 32)
#define SHOAL_FLOAT64 shoal_dtype(kDLFloat, 64)
#define SHOAL_COMPLEX64 shoal_dtype(kDLComplex, 64)
#define SHOAL_COMPLEX128 shoal_dtype(kDLComplex, 128)

/// Packed row-major host memory. The result points to `shape`.
static inline DLTensor shoal_tensor(const void* data, DLDataType dtype, int ndim,
                                    const int64_t* shape) {
  const DLTensor tensor = {(void*)data, {kDLCPU, 0}, ndim, dtype, (int64_t*)shape, NULL, 0};
  return tensor;
}

/// Uninitialised packed memory on the context's device. Its `deleter` frees it.
shoal_result shoal_allocate(shoal_context* ctx, DLDataType dtype, int ndim, const int64_t* shape,
                            DLManagedTensor** tensor);

/// Copies between any two layouts. With a CUDA context, either side may be on the host.
shoal_result shoal_copy(shoal_context* ctx, const DLTensor* from, const DLTensor* to);

/// These three write any dtype that holds the values, and count in row-major order.
shoal_result shoal_fill(shoal_context* ctx, const DLTensor* out, double value);
shoal_result shoal_arange(shoal_context* ctx, const DLTensor* out, double start, double step);
shoal_result shoal_linspace(shoal_context* ctx, const DLTensor* out, double start, double stop,
                            int endpoint);

// Ops

/// One option of a call. A list of them ends with a null name, and may itself be null.
typedef struct shoal_option {
  const char* name;
  /// For a choice, such as "transpose".
  const char* choice;
  /// For a scalar, an integer, a flag (0 or 1), or a list of one integer.
  double number;
  double imaginary;
  /// For a list of integers.
  const int64_t* list;
  int length;
} shoal_option;

/// SHOAL_OPTIONS({"alpha", .number = 2}, {"transform_a", .choice = "transpose"})
#define SHOAL_OPTIONS(...) ((const shoal_option[]){__VA_ARGS__, {.name = NULL}})

/// The name of the catalogue's op at `index`, or null outside it.
const char* shoal_op_name(int index);

/// Runs any op. An optional input may be left out, or be null. `status` may be null.
shoal_result shoal_apply(shoal_context* ctx, const char* op, const DLTensor* const* inputs,
                         int input_count, const DLTensor* const* outputs, int output_count,
                         const DLTensor* status, const shoal_option* options);

/// Uninitialised outputs for that call, each freed by its `deleter`. On failure all are null.
shoal_result shoal_allocate_outputs(shoal_context* ctx, const char* op,
                                    const DLTensor* const* inputs, int input_count,
                                    DLManagedTensor** outputs, int output_count,
                                    const shoal_option* options);

/// The bytes that shoal_set_workspace() needs for that call. No data is read.
shoal_result shoal_workspace_size(shoal_context* ctx, const char* op, const DLTensor* const* inputs,
                                  int input_count, const DLTensor* const* outputs, int output_count,
                                  const DLTensor* status, const shoal_option* options,
                                  size_t* bytes);

/// Square matrices of mixed sizes, packed end to end in tensors of one axis, as are their vectors.
typedef struct shoal_block_plan shoal_block_plan;

/// `sizes` is on the host. The plan serves any number of calls on the context's device. On failure
/// `*plan` is null.
shoal_result shoal_block_plan_create(shoal_block_plan** plan, shoal_context* ctx,
                                     const int64_t* sizes, int64_t count, int column_major);
/// `plan` may be null.
void shoal_block_plan_destroy(shoal_block_plan* plan);

/// shoal_apply() for any op on matrices, with each block as one matrix.
shoal_result shoal_apply_blocks(shoal_context* ctx, const shoal_block_plan* plan, const char* op,
                                const DLTensor* const* inputs, int input_count,
                                const DLTensor* const* outputs, int output_count,
                                const DLTensor* status, const shoal_option* options);

// Each line of <shoal/named_ops.h> becomes a function of one of these two forms:
//   shoal_solve(ctx, a, b, x, status, options)
//   shoal_matmul(ctx, a, b, c, options)

#define SHOAL_LIST(...) __VA_ARGS__
#define SHOAL_FIFTH(a, b, c, d, e, ...) e
#define SHOAL_TENSORS_1(a) const DLTensor* a
#define SHOAL_TENSORS_2(a, ...) SHOAL_TENSORS_1(a), SHOAL_TENSORS_1(__VA_ARGS__)
#define SHOAL_TENSORS_3(a, ...) SHOAL_TENSORS_1(a), SHOAL_TENSORS_2(__VA_ARGS__)
#define SHOAL_TENSORS_4(a, ...) SHOAL_TENSORS_1(a), SHOAL_TENSORS_3(__VA_ARGS__)
#define SHOAL_TENSORS(...)                                                                        \
  SHOAL_FIFTH(__VA_ARGS__, SHOAL_TENSORS_4, SHOAL_TENSORS_3, SHOAL_TENSORS_2, SHOAL_TENSORS_1, ~) \
  (__VA_ARGS__)
#define SHOAL_COUNT(...) SHOAL_FIFTH(__VA_ARGS__, 4, 3, 2, 1, ~)
#define SHOAL_FORWARD(name, inputs, outputs, status)                                            \
  const DLTensor* const read[] = {SHOAL_LIST inputs};                                           \
  const DLTensor* const written[] = {SHOAL_LIST outputs};                                       \
  return shoal_apply(ctx, name, read, SHOAL_COUNT inputs, written, SHOAL_COUNT outputs, status, \
                     options)
#define SHOAL_OP(name, inputs, outputs)                                                         \
  static inline shoal_result shoal_##name(shoal_context* ctx, SHOAL_TENSORS inputs,             \
                                          SHOAL_TENSORS outputs, const shoal_option* options) { \
    SHOAL_FORWARD(#name, inputs, outputs, NULL);                                                \
  }
#define SHOAL_SOLVER(name, inputs, outputs)                                              \
  static inline shoal_result shoal_##name(shoal_context* ctx, SHOAL_TENSORS inputs,      \
                                          SHOAL_TENSORS outputs, const DLTensor* status, \
                                          const shoal_option* options) {                 \
    SHOAL_FORWARD(#name, inputs, outputs, status);                                       \
  }
#include "shoal/named_ops.h"
#undef SHOAL_OP
#undef SHOAL_SOLVER

#ifdef __cplusplus
}
#endif

#endif
