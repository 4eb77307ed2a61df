#pragma once

// MKL's routines for many small matrices: strided batches, the compact format and generated code.

#include <algorithm>
#include <cstddef>
#include <vector>

#include "benchmarks/contestant.hpp"
#include "benchmarks/library.hpp"
#include "benchmarks/looped_routes.hpp"

namespace race::mkl {

inline constexpr int kColumnMajor = 102;
inline constexpr int kNoTranspose = 111;
inline constexpr int kLargestCompact = 32;

/// MKL's C routines take real scalars by value and complex ones by address.
template <class T>
auto scalar_argument(const T& value) {
  if constexpr (kIsComplex<T>) {
    return &value;
  } else {
    return value;
  }
}

/// Routes of several steps go by chunks that stay in the cache from one step to the next.
template <class T>
int chunk_size(const Batch<T>& batch) {
  constexpr std::int64_t kBytes = std::int64_t{128} << 10;
  constexpr std::int64_t kLanes = 16;
  const std::int64_t fit = kBytes / (batch.a_size() * std::int64_t{sizeof(T)});
  return static_cast<int>(std::max(fit / kLanes, std::int64_t{1}) * kLanes);
}

template <class T, class Step>
void for_each_chunk(const Batch<T>& batch, Step step) {
  for (std::int64_t first = 0; first < batch.count; first += chunk_size(batch)) {
    const Batch<T> chunk = batch.slice(first, std::min(batch.count, first + chunk_size(batch)));
    step(chunk, static_cast<int>(chunk.count));
  }
}

template <class T>
void batched_lu(const Library& library, const Batch<T>& batch) {
  const auto getrf = library.typed<T>("?getrf_batch_strided");
  const auto getri = library.typed<T>("?getri_oop_batch_strided");
  const auto getrs = library.typed<T>("?getrs_batch_strided");
  const int* n = &batch.n;
  const auto a_stride = static_cast<int>(batch.a_size());
  const auto x_stride = static_cast<int>(batch.x_size());
  const std::int64_t most = std::min<std::int64_t>(chunk_size(batch), batch.count);
  std::vector<T> lu(most * a_stride);
  std::vector<int> pivots(most * batch.n);
  std::vector<int> info(most);
  for_each_chunk(batch, [&](const Batch<T>& chunk, int count) {
    std::copy_n(chunk.a, chunk.count * a_stride, lu.data());
    getrf(n, n, lu.data(), n, &a_stride, pivots.data(), n, &count, info.data());
    if (batch.operation == Operation::inverse) {
      getri(n, lu.data(), n, &a_stride, pivots.data(), n, chunk.x, n, &x_stride, &count,
            info.data());
    } else {
      std::copy_n(chunk.b, chunk.count * x_stride, chunk.x);
      getrs("N", n, &batch.columns, lu.data(), n, &a_stride, pivots.data(), n, chunk.x, n,
            &x_stride, &count, info.data());
    }
  });
}

/// lu and lu_solve.
template <class T>
void batched_half(const Library& library, const Batch<T>& batch) {
  const auto getrf = library.typed<T>("?getrf_batch_strided");
  const auto getrs = library.typed<T>("?getrs_batch_strided");
  const int* n = &batch.n;
  const auto stride = static_cast<int>(batch.a_size());
  std::vector<int> info(chunk_size(batch));
  for_each_chunk(batch, [&](const Batch<T>& chunk, int count) {
    const bool factors = batch.operation == Operation::lu;
    std::copy_n(factors ? chunk.a : chunk.b, chunk.count * chunk.x_size(), chunk.x);
    if (factors) {
      getrf(n, n, chunk.x, n, &stride, chunk.pivots, n, &count, info.data());
    } else {
      getrs("N", n, &batch.columns, chunk.a, n, &stride, chunk.pivots, n, chunk.x, n, n, &count,
            info.data());
    }
  });
}

template <class T>
void batched_product(const Library& library, const Batch<T>& batch) {
  const auto gemm = library.typed<T>("?gemm_batch_strided");
  const auto gemv = library.typed<T>("?gemv_batch_strided");
  const int* n = &batch.n;
  const auto stride = static_cast<int>(batch.a_size());
  const int step = 1;
  const T alpha = 1;
  const T beta = 0;
  for_each_chunk(batch, [&](const Batch<T>& chunk, int count) {
    if (batch.operation == Operation::matvec) {
      gemv("N", n, n, &alpha, chunk.a, n, &stride, chunk.b, &step, n, &beta, chunk.x, &step, n,
           &count);
    } else {
      gemm("N", "N", n, n, n, &alpha, chunk.a, n, &stride, chunk.b, n, &stride, &beta, chunk.x, n,
           &stride, &count);
    }
  });
}

template <class T>
void jit_product(const Library& library, const Batch<T>& batch) {
  const int n = batch.n;
  const T alpha = 1;
  const T beta = 0;
  void* jitter = nullptr;
  library.typed<T>("mkl_cblas_jit_create_?gemm")(&jitter, kColumnMajor, kNoTranspose, kNoTranspose,
                                                 n, batch.columns, n, scalar_argument(alpha), n, n,
                                                 scalar_argument(beta), n);
  const Routine<void> kernel{library.typed<T, void*>("mkl_jit_get_?gemm_ptr")(jitter)};
  for (std::int64_t i = 0; i < batch.count; ++i) {
    const Batch<T> one = batch.slice(i, i + 1);
    kernel(jitter, one.a, one.b, one.x);
  }
  library.routine("mkl_jit_destroy")(jitter);
}

/// One chunk of square matrices, interleaved as MKL's compact routines want them.
template <class T>
class CompactChunk {
 public:
  CompactChunk(const Library& library, int n, int capacity)
      : pack_(library.typed<T>("mkl_?gepack_compact")),
        unpack_(library.typed<T>("mkl_?geunpack_compact")),
        format_(library.routine<int>("mkl_get_format_compact")()),
        n_(n),
        lines_(library.typed<T, int>("mkl_?get_size_compact")(n, n, format_, capacity) /
                   sizeof(Line) +
               1),
        matrices_(capacity) {}

  [[nodiscard]] void* data() { return lines_.data(); }
  [[nodiscard]] int format() const { return format_; }

  void pack(const T* from, int count) { convert(pack_, from, count); }
  void unpack(T* to, int count) { convert(unpack_, to, count); }

 private:
  struct alignas(64) Line {};

  void convert(Routine<void> routine, const T* first, int count) {
    for (std::int64_t i = 0; i < count; ++i) matrices_[i] = first + i * n_ * n_;
    routine(kColumnMajor, n_, n_, matrices_.data(), n_, data(), n_, format_, count);
  }

  Routine<void> pack_;
  Routine<void> unpack_;
  int format_;
  int n_;
  std::vector<Line> lines_;
  std::vector<const T*> matrices_;
};

/// MKL has no compact LU that pivots.
template <class T>
void compact_inverse(const Library& library, const Batch<T>& batch) {
  const auto getrf = library.typed<T>("mkl_?getrfnp_compact");
  const auto getri = library.typed<T>("mkl_?getrinp_compact");
  const int n = batch.n;
  CompactChunk<T> a(library, n, chunk_size(batch));
  CompactChunk<T> work(library, n, chunk_size(batch));
  const int work_size = n * n * chunk_size(batch);
  int info = 0;
  for_each_chunk(batch, [&](const Batch<T>& chunk, int count) {
    a.pack(chunk.a, count);
    getrf(kColumnMajor, n, n, a.data(), n, &info, a.format(), count);
    getri(kColumnMajor, n, a.data(), n, work.data(), work_size, &info, a.format(), count);
    a.unpack(chunk.x, count);
  });
}

template <class T>
void compact_cholesky(const Library& library, const Batch<T>& batch) {
  constexpr int kLower = 122;
  const auto potrf = library.typed<T>("mkl_?potrf_compact");
  CompactChunk<T> a(library, batch.n, chunk_size(batch));
  int info = 0;
  for_each_chunk(batch, [&](const Batch<T>& chunk, int count) {
    a.pack(chunk.a, count);
    potrf(kColumnMajor, kLower, batch.n, a.data(), batch.n, &info, a.format(), count);
    a.unpack(chunk.x, count);
  });
}

template <class T>
void compact_matmul(const Library& library, const Batch<T>& batch) {
  const auto gemm = library.typed<T>("mkl_?gemm_compact");
  const int n = batch.n;
  const T alpha = 1;
  const T beta = 0;
  CompactChunk<T> a(library, n, chunk_size(batch));
  CompactChunk<T> b = a;
  CompactChunk<T> x = a;
  for_each_chunk(batch, [&](const Batch<T>& chunk, int count) {
    a.pack(chunk.a, count);
    b.pack(chunk.b, count);
    gemm(kColumnMajor, kNoTranspose, kNoTranspose, n, n, n, scalar_argument(alpha), a.data(), n,
         b.data(), n, scalar_argument(beta), x.data(), n, a.format(), count);
    x.unpack(chunk.x, count);
  });
}

template <class T>
void add_routes(Contestants<T>& field, const Problem& problem, const Library& library) {
  add_looped_routes(field, problem, "MKL", library);
  const auto add = [&](const char* name, auto run, bool applies = true,
                       Kind kind = Kind::ordinary) {
    field.push_back({name, nullptr, kind});
    if (applies) field.back().run = std::bind_front(run, library);
  };
  const Operation operation = problem.operation;
  const bool compact = problem.n <= kLargestCompact;
  if (operation == Operation::lu || operation == Operation::lu_solve)
    add("MKL batch", batched_half<T>);
  if (operation == Operation::cholesky) add("MKL compact", compact_cholesky<T>, compact);
  if (problem.has_factors()) return;
  const bool is_product = operation == Operation::matmul || operation == Operation::matvec;
  add("MKL batch", is_product ? batched_product<T> : batched_lu<T>);
  if (is_product) add("MKL JIT", jit_product<T>);

  if (operation == Operation::matmul) add("MKL compact", compact_matmul<T>, compact);
  if (operation == Operation::inverse)
    add("MKL unpivoted", compact_inverse<T>, compact, Kind::unpivoted);
}

}  // namespace race::mkl
