#include "src/cuda/blas.hpp"

#include <dlfcn.h>

#include <bit>
#include <complex>

#include "src/cuda/vendor.hpp"

namespace shoal::cuda {
namespace {

cublasOperation_t operation(char transform) {
  if (transform == 'N') return CUBLAS_OP_N;
  return transform == 'T' ? CUBLAS_OP_T : CUBLAS_OP_C;
}

}  // namespace

void* find_routine(Library library, const char* name) {
  if (void* const linked = dlsym(RTLD_DEFAULT, name)) return linked;
  const std::string file = library == Library::cublas
                               ? fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR)
                               : fmt::format("libcusolver.so.{}", CUSOLVER_VER_MAJOR);
  void* const loaded = dlopen(file.c_str(), RTLD_LAZY);
  void* const routine = loaded != nullptr ? dlsym(loaded, name) : nullptr;
  if (routine == nullptr) fail<SystemError>("cuda", "could not load {}: {}", name, dlerror());
  return routine;
}

cublasContext* Libraries::cublas() {
  if (!cublas_) {
    const DeviceScope scope(queue_.device);
    const auto destroy = SHOAL_CUBLAS(Destroy);
    cublasHandle_t handle = nullptr;
    check(SHOAL_CUBLAS(Create)(&handle), "cublasCreate");
    std::shared_ptr<cublasContext> owner(handle, destroy);
    check(SHOAL_CUBLAS(SetStream)(handle, queue_.stream), "cublasSetStream");
    cublas_ = std::move(owner);
  }
  return cublas_.get();
}

cusolverDnContext* Libraries::cusolver() {
  if (!cusolver_) {
    const DeviceScope scope(queue_.device);
    const auto destroy = SHOAL_CUSOLVER(Destroy);
    cusolverDnHandle_t handle = nullptr;
    check(SHOAL_CUSOLVER(Create)(&handle), "cusolverDnCreate");
    std::shared_ptr<cusolverDnContext> owner(handle, destroy);
    check(SHOAL_CUSOLVER(SetStream)(handle, queue_.stream), "cusolverDnSetStream");
    cusolver_ = std::move(owner);
  }
  return cusolver_.get();
}

template <class T>
void Blas<T>::gemm(Libraries& libraries, int m, int n, int k, T alpha, StridedMatrices<const T> a,
                   StridedMatrices<const T> b, T beta, StridedMatrices<T> c, int count) {
  using V = Vendor<T>;
  const DeviceScope scope(libraries.device());
  // Copies, since the libraries' complex types are aligned more strictly.
  const auto vendor_alpha = std::bit_cast<V>(alpha);
  const auto vendor_beta = std::bit_cast<V>(beta);
  check(SHOAL_TYPED(SHOAL_CUBLAS, gemmStridedBatched)(
            libraries.cublas(), operation(a.form.transform), operation(b.form.transform), m, n, k,
            &vendor_alpha, reinterpret_cast<const V*>(a.data), a.form.leading_dimension, a.stride,
            reinterpret_cast<const V*>(b.data), b.form.leading_dimension, b.stride, &vendor_beta,
            reinterpret_cast<V*>(c.data), c.form.leading_dimension, c.stride, count),
        "gemmStridedBatched");
}

template <class T>
void Blas<T>::getrf_batched(Libraries& libraries, int n, T* const* a, int* pivots, int* info,
                            int count) {
  const DeviceScope scope(libraries.device());
  check(SHOAL_TYPED(SHOAL_CUBLAS, getrfBatched)(
            libraries.cublas(), n, reinterpret_cast<Vendor<T>* const*>(a), n, pivots, info, count),
        "getrfBatched");
}

template <class T>
void Blas<T>::getrs_batched(Libraries& libraries, char transform, int n, int columns,
                            const T* const* lu, const int* pivots, T* const* b, int count) {
  using V = Vendor<T>;
  const DeviceScope scope(libraries.device());
  int bad_argument = 0;  // This routine's info is on the host.
  const cublasStatus_t status = SHOAL_TYPED(SHOAL_CUBLAS, getrsBatched)(
      libraries.cublas(), operation(transform), n, columns, reinterpret_cast<const V* const*>(lu),
      n, pivots, reinterpret_cast<V* const*>(b), n, &bad_argument, count);
  check(bad_argument == 0 ? status : CUBLAS_STATUS_INVALID_VALUE, "getrsBatched");
}

template <class T>
void Blas<T>::potrf_batched(Libraries& libraries, int n, T** a, int* info, int count) {
  const DeviceScope scope(libraries.device());
  check(SHOAL_TYPED(SHOAL_CUSOLVER, potrfBatched)(libraries.cusolver(), CUBLAS_FILL_MODE_LOWER, n,
                                                  reinterpret_cast<Vendor<T>**>(a), n, info, count),
        "potrfBatched");
}

template <class T>
void Blas<T>::trsm_batched(Libraries& libraries, char transform, int n, int columns,
                           const T* const* lower, T* const* b, int count) {
  using V = Vendor<T>;
  const DeviceScope scope(libraries.device());
  const auto one = std::bit_cast<V>(T{1});
  check(SHOAL_TYPED(SHOAL_CUBLAS, trsmBatched)(
            libraries.cublas(), CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, operation(transform),
            CUBLAS_DIAG_NON_UNIT, n, columns, &one, reinterpret_cast<const V* const*>(lower), n,
            reinterpret_cast<V* const*>(b), n, count),
        "trsmBatched");
}

template <class T>
int Blas<T>::getrf_work(Libraries& libraries, int n) {
  const DeviceScope scope(libraries.device());
  int size = 0;
  check(
      SHOAL_TYPED(SHOAL_CUSOLVER, getrf_bufferSize)(libraries.cusolver(), n, n, nullptr, n, &size),
      "getrf_bufferSize");
  return checked_work(size, "getrf");
}

template <class T>
void Blas<T>::getrf(Libraries& libraries, int n, T* a, T* work, int* pivots, int* info) {
  using V = Vendor<T>;
  const DeviceScope scope(libraries.device());
  check(SHOAL_TYPED(SHOAL_CUSOLVER, getrf)(libraries.cusolver(), n, n, reinterpret_cast<V*>(a), n,
                                           reinterpret_cast<V*>(work), pivots, info),
        "getrf");
}

template <class T>
void Blas<T>::getrs(Libraries& libraries, char transform, int n, int columns, const T* lu,
                    const int* pivots, T* b, int* info) {
  using V = Vendor<T>;
  const DeviceScope scope(libraries.device());
  check(SHOAL_TYPED(SHOAL_CUSOLVER, getrs)(libraries.cusolver(), operation(transform), n, columns,
                                           reinterpret_cast<const V*>(lu), n, pivots,
                                           reinterpret_cast<V*>(b), n, info),
        "getrs");
}

#define SHOAL_INSTANTIATE(T) template struct Blas<T>;
SHOAL_FOR_EACH_FLOATING_TYPE(SHOAL_INSTANTIATE)
#undef SHOAL_INSTANTIATE

}  // namespace shoal::cuda
