#pragma once

// cuBLAS and cuSOLVER, on column-major matrices in device memory.

#include <cstdint>
#include <memory>

#include "src/blas_operand.hpp"
#include "src/cuda/runtime.hpp"

struct cublasContext;
struct cusolverDnContext;

namespace shoal::cuda {

/// The most matrices, and the most right-hand sides, that one call of the libraries is given.
inline constexpr Index kMaxVendorCount = 65535;

enum class Library : std::uint8_t { cublas, cusolver };

/// A routine that the program has linked, or else one from the library, which is then loaded.
/// Linking them would cost every process, even on a CPU, 250 MB and 0.1 s at its start.
void* find_routine(Library library, const char* name);

/// The handles of one stream. Each is made on first use, since that takes long.
class Libraries {
 public:
  explicit Libraries(const Queue& queue) : queue_(queue) {}

  [[nodiscard]] int device() const { return queue_.device; }
  cublasContext* cublas();
  cusolverDnContext* cusolver();

 private:
  const Queue& queue_;
  std::shared_ptr<cublasContext> cublas_;
  std::shared_ptr<cusolverDnContext> cusolver_;
};

/// Matrices `stride` elements apart. An input's stride may be 0.
template <class T>
struct StridedMatrices {
  T* data;
  BlasOperand form;
  Index stride;
};

/// T is one of the four floating types. Addresses are multiples of sizeof(T), no size is 0, and no
/// count exceeds kMaxVendorCount.
template <class T>
struct Blas {
  /// c = alpha op(a) op(b) + beta c, where c is m by n.
  static void gemm(Libraries& libraries, int m, int n, int k, T alpha, StridedMatrices<const T> a,
                   StridedMatrices<const T> b, T beta, StridedMatrices<T> c, int count);

  /// LU of packed matrices, found through an array of pointers on the device. `pivots` takes n for
  /// each matrix, and `info` one.
  static void getrf_batched(Libraries& libraries, int n, T* const* a, int* pivots, int* info,
                            int count);
  /// `transform` is 'N' or 'T'.
  static void getrs_batched(Libraries& libraries, char transform, int n, int columns,
                            const T* const* lu, const int* pivots, T* const* b, int count);

  /// Cholesky in the lower triangles. The upper ones are destroyed.
  static void potrf_batched(Libraries& libraries, int n, T** a, int* info, int count);
  /// Solves with lower triangles, in place. `transform` is 'N' or 'C'.
  static void trsm_batched(Libraries& libraries, char transform, int n, int columns,
                           const T* const* lower, T* const* b, int count);

  /// LU of one large matrix. `work` holds getrf_work() elements.
  static int getrf_work(Libraries& libraries, int n);
  static void getrf(Libraries& libraries, int n, T* a, T* work, int* pivots, int* info);
  static void getrs(Libraries& libraries, char transform, int n, int columns, const T* lu,
                    const int* pivots, T* b, int* info);
};

}  // namespace shoal::cuda
