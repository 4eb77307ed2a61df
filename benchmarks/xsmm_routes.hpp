#pragma once

#include <libxsmm.h>

#include <cstdlib>
#include <string>
#include <type_traits>

#include "benchmarks/contestant.hpp"

namespace race::xsmm {

/// Returns the version and the instruction set.
inline std::string initialise() {
  libxsmm_init();
  // LIBXSMM 1.17 can overlook AVX-512 on processors newer than itself.
  if (std::getenv("LIBXSMM_TARGET") == nullptr && __builtin_cpu_supports("avx512vl") &&
      libxsmm_get_target_archid() < LIBXSMM_X86_AVX512_CORE) {
    libxsmm_set_target_archid(LIBXSMM_X86_AVX512_CORE);
  }
  return std::string(LIBXSMM_VERSION) + ", " + libxsmm_get_target_arch();
}

template <class T>
void add_route(Contestants<T>& field, const Problem& problem, const char* name, int prefetch) {
  field.push_back({name, nullptr});
  const T alpha = 1;
  const T beta = 0;
  const libxsmm_mmfunction<T> kernel(LIBXSMM_GEMM_FLAG_NONE, problem.n, problem.columns, problem.n,
                                     alpha, beta, prefetch);
  if (!kernel) return;
  field.back().run = [kernel](const Batch<T>& batch) {
    for (std::int64_t i = 0; i < batch.count; ++i) {
      const Batch<T> one = batch.slice(i, i + 1);
      const Batch<T> next = batch.slice(i + 1, i + 1);
      kernel(one.a, one.b, one.x, next.a, next.b, next.x);
    }
  };
}

/// LIBXSMM multiplies real matrices, and does nothing else that is raced here.
template <class T>
void add_routes(Contestants<T>& field, const Problem& problem) {
  if constexpr (std::is_floating_point_v<T>) {
    if (problem.operation != Operation::matmul && problem.operation != Operation::matvec) return;
    add_route(field, problem, "LIBXSMM", LIBXSMM_GEMM_PREFETCH_NONE);
    add_route(field, problem, "LIBXSMM prefetch", LIBXSMM_GEMM_PREFETCH_AL2BL2_VIA_C);
  }
}

}  // namespace race::xsmm
