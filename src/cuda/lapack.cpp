#include "src/cuda/lapack.hpp"

#include <memory>
#include <type_traits>

#include "src/cuda/vendor.hpp"

namespace shoal::cuda {
namespace {

/// For the routines that are called sy for real types and he for complex ones.
#define SHOAL_HERMITIAN(NAME)                                                              \
  pick<T>(SHOAL_CUSOLVER(Ssy##NAME), SHOAL_CUSOLVER(Dsy##NAME), SHOAL_CUSOLVER(Che##NAME), \
          SHOAL_CUSOLVER(Zhe##NAME))

constexpr cublasFillMode_t kLower = CUBLAS_FILL_MODE_LOWER;

cusolverEigMode_t job_of(const LapackShape& shape) {
  return shape.has_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

/// The defaults of a Jacobi method: machine precision, at most 100 sweeps, and sorted values.
template <class Handle>
auto default_settings(cusolverStatus_t (*create)(Handle*), cusolverStatus_t (*destroy)(Handle)) {
  Handle handle = nullptr;
  check(create(&handle), "creating the settings of a Jacobi method");
  return std::unique_ptr<std::remove_pointer_t<Handle>, decltype(destroy)>(handle, destroy);
}

auto eigh_settings() {
  return default_settings(SHOAL_CUSOLVER(CreateSyevjInfo), SHOAL_CUSOLVER(DestroySyevjInfo));
}

auto svd_settings() {
  return default_settings(SHOAL_CUSOLVER(CreateGesvdjInfo), SHOAL_CUSOLVER(DestroyGesvdjInfo));
}

template <class T>
Vendor<T>* vendor(T* data) {
  return reinterpret_cast<Vendor<T>*>(data);
}

}  // namespace

template <class T>
int Lapack<T>::eigh_work(Libraries& libraries, const LapackShape& shape, int count) {
  const DeviceScope scope(libraries.device());
  const int n = shape.rows;
  int size = 0;
  if (shape.is_batched) {
    check(SHOAL_HERMITIAN(evjBatched_bufferSize)(libraries.cusolver(), job_of(shape), kLower, n,
                                                 nullptr, n, nullptr, &size, eigh_settings().get(),
                                                 count),
          "syevjBatched_bufferSize");
  } else {
    check(SHOAL_HERMITIAN(evd_bufferSize)(libraries.cusolver(), job_of(shape), kLower, n, nullptr,
                                          n, nullptr, &size),
          "syevd_bufferSize");
  }
  return checked_work(size, "eigh");
}

template <class T>
void Lapack<T>::eigh(Libraries& libraries, const LapackShape& shape, T* a, Real<T>* values,
                     Work work, int* info, int count) {
  const DeviceScope scope(libraries.device());
  const int n = shape.rows;
  if (shape.is_batched) {
    check(SHOAL_HERMITIAN(evjBatched)(libraries.cusolver(), job_of(shape), kLower, n, vendor(a), n,
                                      values, vendor(work.data), work.size, info,
                                      eigh_settings().get(), count),
          "syevjBatched");
  } else {
    check(SHOAL_HERMITIAN(evd)(libraries.cusolver(), job_of(shape), kLower, n, vendor(a), n, values,
                               vendor(work.data), work.size, info),
          "syevd");
  }
}

template <class T>
int Lapack<T>::svd_work(Libraries& libraries, const LapackShape& shape, int count) {
  const DeviceScope scope(libraries.device());
  const int m = shape.rows;
  const int n = shape.cols;
  int size = 0;
  if (shape.is_batched) {
    check(SHOAL_TYPED(SHOAL_CUSOLVER, gesvdjBatched_bufferSize)(
              libraries.cusolver(), job_of(shape), m, n, nullptr, m, nullptr, nullptr, m, nullptr,
              n, &size, svd_settings().get(), count),
          "gesvdjBatched_bufferSize");
  } else {
    check(SHOAL_TYPED(SHOAL_CUSOLVER, gesvdj_bufferSize)(
              libraries.cusolver(), job_of(shape), shape.is_full ? 0 : 1, m, n, nullptr, m, nullptr,
              nullptr, m, nullptr, n, &size, svd_settings().get()),
          "gesvdj_bufferSize");
  }
  return checked_work(size, "svd");
}

template <class T>
void Lapack<T>::svd(Libraries& libraries, const LapackShape& shape, T* a, Real<T>* s, T* u, T* v,
                    Work work, int* info, int count) {
  const DeviceScope scope(libraries.device());
  const int m = shape.rows;
  const int n = shape.cols;
  if (shape.is_batched) {
    check(SHOAL_TYPED(SHOAL_CUSOLVER, gesvdjBatched)(
              libraries.cusolver(), job_of(shape), m, n, vendor(a), m, s, vendor(u), m, vendor(v),
              n, vendor(work.data), work.size, info, svd_settings().get(), count),
          "gesvdjBatched");
  } else {
    check(SHOAL_TYPED(SHOAL_CUSOLVER, gesvdj)(
              libraries.cusolver(), job_of(shape), shape.is_full ? 0 : 1, m, n, vendor(a), m, s,
              vendor(u), m, vendor(v), n, vendor(work.data), work.size, info, svd_settings().get()),
          "gesvdj");
  }
}

template <class T>
void Lapack<T>::geqrf_batched(Libraries& libraries, const LapackShape& shape, T* const* a,
                              T* const* taus, int count) {
  using Pointers = Vendor<T>* const*;
  const DeviceScope scope(libraries.device());
  int bad_argument = 0;  // This routine's info is on the host.
  const cublasStatus_t status = SHOAL_TYPED(SHOAL_CUBLAS, geqrfBatched)(
      libraries.cublas(), shape.rows, shape.cols, reinterpret_cast<Pointers>(a), shape.rows,
      reinterpret_cast<Pointers>(taus), &bad_argument, count);
  check(bad_argument == 0 ? status : CUBLAS_STATUS_INVALID_VALUE, "geqrfBatched");
}

#define SHOAL_INSTANTIATE(T) template struct Lapack<T>;
SHOAL_FOR_EACH_FLOATING_TYPE(SHOAL_INSTANTIATE)
#undef SHOAL_INSTANTIATE

}  // namespace shoal::cuda
