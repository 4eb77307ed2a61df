#pragma once

// cuBLAS and cuSOLVER called directly, on packed column-major matrices. They neither scale nor test
// for singularity. Where a routine would overwrite an input, the copy that spares it is timed too.

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <algorithm>
#include <functional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "benchmarks/contestant.hpp"
#include "shoal/shoal.hpp"

namespace race {

template <class Status>
void check(Status status) {
  if (status != 0)
    throw std::runtime_error("a CUDA library failed with status " + std::to_string(status));
}

/// The handles, on one stream.
struct Libraries {
  explicit Libraries(const shoal::Context& ctx) {
    check(cublasCreate(&blas));
    check(cublasSetStream(blas, static_cast<cudaStream_t>(ctx.stream())));
    check(cusolverDnCreate(&solver));
    check(cusolverDnSetStream(solver, static_cast<cudaStream_t>(ctx.stream())));
  }
  Libraries(const Libraries&) = delete;
  Libraries& operator=(const Libraries&) = delete;
  ~Libraries() {
    cusolverDnDestroy(solver);
    cublasDestroy(blas);
  }

  cublasHandle_t blas = nullptr;
  cusolverDnHandle_t solver = nullptr;
};

/// The routes for one batch on the device. Pointer arrays are made once, outside the timing.
template <class T>
class VendorRoutes {
  template <class... Choices>
  static constexpr auto pick(Choices... choices) {
    return std::get<2 * kIsComplex<T> + (sizeof(std::real(T{})) == sizeof(double))>(
        std::tuple(choices...));
  }
  using V = std::conditional_t<!kIsComplex<T>, T,
                               std::conditional_t<sizeof(T) == 8, cuComplex, cuDoubleComplex>>;
#define RACE_TYPED(LIBRARY, NAME) \
  pick(LIBRARY##S##NAME, LIBRARY##D##NAME, LIBRARY##C##NAME, LIBRARY##Z##NAME)

 public:
  VendorRoutes(shoal::Context& ctx, const Libraries& libraries, const Batch<T>& batch)
      : ctx_(ctx), blas_(libraries.blas), solver_(libraries.solver), batch_(batch), n_(batch.n) {}

  Contestants<T> contestants() {
    const auto route = [&](const char* name, bool applies, void (VendorRoutes::*run)() const) {
      return Contestant<T>{name, applies ? [this, run](const Batch<T>&) { (this->*run)(); }
                                         : std::function<void(const Batch<T>&)>()};
    };
    if (batch_.operation == Operation::matmul) return {route("gemm", true, &VendorRoutes::gemm)};
    if (batch_.operation == Operation::matvec) {
      return {route("gemm", true, &VendorRoutes::gemm), route("gemv", true, &VendorRoutes::gemv)};
    }
    prepare_solvers();
    const Contestant<T> looped =
        route("cuSOLVER", n_ >= kSmallestLooped, &VendorRoutes::loop_cusolver);
    if (batch_.operation == Operation::solve)
      return {route("getrs", true, &VendorRoutes::getrs), looped};
    return {route("getri", true, &VendorRoutes::getri),
            route("matinv", n_ <= 32, &VendorRoutes::matinv), looped};
  }

 private:
  /// Below this, a call for each matrix is too slow to be worth the wait.
  static constexpr int kSmallestLooped = 256;
  static constexpr std::int64_t kMostPerCall = 65535;

  template <class Value>
  Value* allocate(std::int64_t count) {
    const shoal::Shape bytes{count * static_cast<std::int64_t>(sizeof(Value))};
    return static_cast<Value*>(
        memory_.emplace_back(ctx_, shoal::DType::uint8, bytes).view().data());
  }

  template <class Value>
  Value* upload(const std::vector<Value>& values) {
    auto* const data = allocate<Value>(std::ssize(values));
    const shoal::Tensor& bytes = memory_.back();
    shoal::copy(ctx_, shoal::ConstView(values.data(), bytes.dtype(), bytes.layout()), bytes);
    return data;
  }

  static V* vendor(const T* data) { return reinterpret_cast<V*>(const_cast<T*>(data)); }

  V** pointers_into(const T* data, std::int64_t stride) {
    std::vector<V*> pointers;
    pointers.reserve(batch_.count);
    for (std::int64_t i = 0; i < batch_.count; ++i) pointers.push_back(vendor(data + i * stride));
    return upload(pointers);
  }

  void prepare_solvers() {
    lu_ = allocate<T>(batch_.count * batch_.a_size());
    pivots_ = allocate<int>(batch_.count * n_);
    info_ = allocate<int>(batch_.count);
    a_pointers_ = pointers_into(batch_.a, batch_.a_size());
    lu_pointers_ = pointers_into(lu_, batch_.a_size());
    x_pointers_ = pointers_into(batch_.x, batch_.x_size());
    if (n_ < kSmallestLooped) return;
    int work_size = 0;
    check(RACE_TYPED(cusolverDn, getrf_bufferSize)(solver_, n_, n_, vendor(lu_), n_, &work_size));
    work_ = allocate<V>(work_size);
    std::vector<T> identity(batch_.a_size());
    for (std::int64_t i = 0; i < n_; ++i) identity[i * (n_ + 1)] = 1;
    identity_ = upload(identity);
  }

  void copy(const T* from, T* to, std::int64_t count) const {
    check(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDefault,
                          static_cast<cudaStream_t>(ctx_.stream())));
  }

  /// Calls `call(first, count)` for each part of the batch.
  template <class Call>
  void in_parts(const Call& call) const {
    for (std::int64_t first = 0; first < batch_.count; first += kMostPerCall) {
      check(call(first, static_cast<int>(std::min(kMostPerCall, batch_.count - first))));
    }
  }

  void getrf() const {
    copy(batch_.a, lu_, batch_.count * batch_.a_size());
    in_parts([&](std::int64_t i, int count) {
      return RACE_TYPED(cublas, getrfBatched)(blas_, n_, lu_pointers_ + i, n_, pivots_ + i * n_,
                                              info_ + i, count);
    });
  }

  void getri() const {
    getrf();
    in_parts([&](std::int64_t i, int count) {
      return RACE_TYPED(cublas, getriBatched)(blas_, n_, lu_pointers_ + i, n_, pivots_ + i * n_,
                                              x_pointers_ + i, n_, info_ + i, count);
    });
  }

  void matinv() const {
    in_parts([&](std::int64_t i, int count) {
      return RACE_TYPED(cublas, matinvBatched)(blas_, n_, a_pointers_ + i, n_, x_pointers_ + i, n_,
                                               info_ + i, count);
    });
  }

  void getrs() const {
    getrf();
    copy(batch_.b, batch_.x, batch_.count * batch_.b_size());
    in_parts([&](std::int64_t i, int count) {
      int info = 0;
      return RACE_TYPED(cublas, getrsBatched)(blas_, CUBLAS_OP_N, n_, batch_.columns,
                                              lu_pointers_ + i, n_, pivots_ + i * n_,
                                              x_pointers_ + i, n_, &info, count);
    });
  }

  void loop_cusolver() const {
    for (std::int64_t i = 0; i < batch_.count; ++i) {
      const Batch<T> one = batch_.slice(i, i + 1);
      copy(one.a, lu_, one.a_size());
      copy(one.operation == Operation::inverse ? identity_ : one.b, one.x, one.x_size());
      check(RACE_TYPED(cusolverDn, getrf)(solver_, n_, n_, vendor(lu_), n_, work_, pivots_, info_));
      check(RACE_TYPED(cusolverDn, getrs)(solver_, CUBLAS_OP_N, n_, one.columns, vendor(lu_), n_,
                                          pivots_, vendor(one.x), n_, info_));
    }
  }

  void gemm() const {
    in_parts([&](std::int64_t i, int count) {
      const Batch<T> part = batch_.slice(i, i + count);
      return RACE_TYPED(cublas, gemmStridedBatched)(
          blas_, CUBLAS_OP_N, CUBLAS_OP_N, n_, part.columns, n_, vendor(&one_), vendor(part.a), n_,
          part.a_size(), vendor(part.b), n_, part.b_size(), vendor(&zero_), vendor(part.x), n_,
          part.x_size(), count);
    });
  }

  void gemv() const {
    in_parts([&](std::int64_t i, int count) {
      const Batch<T> part = batch_.slice(i, i + count);
      return RACE_TYPED(cublas, gemvStridedBatched)(
          blas_, CUBLAS_OP_N, n_, n_, vendor(&one_), vendor(part.a), n_, part.a_size(),
          vendor(part.b), 1, n_, vendor(&zero_), vendor(part.x), 1, n_, count);
    });
  }
#undef RACE_TYPED

  alignas(V) T one_ = 1;
  alignas(V) T zero_ = 0;
  shoal::Context& ctx_;
  cublasHandle_t blas_;
  cusolverDnHandle_t solver_;
  Batch<T> batch_;
  int n_;
  std::vector<shoal::Tensor> memory_;
  T* lu_ = nullptr;
  T* identity_ = nullptr;
  V* work_ = nullptr;
  int* pivots_ = nullptr;
  int* info_ = nullptr;
  V** a_pointers_ = nullptr;
  V** lu_pointers_ = nullptr;
  V** x_pointers_ = nullptr;
};

}  // namespace race
