// Preloaded to show that the program's checks can fail: a dgemm that is off in the ninth digit.

#include <dlfcn.h>

#include <cstddef>

extern "C" void dgemm_(const char* transform_a, const char* transform_b, const int* m, const int* n,
                       const int* k, const double* alpha, const double* a, const int* lda,
                       const double* b, const int* ldb, const double* beta, double* c,
                       const int* ldc, std::size_t length_a, std::size_t length_b) {
  const auto real = reinterpret_cast<decltype(&dgemm_)>(dlsym(RTLD_NEXT, "dgemm_"));
  const double wrong = *alpha * (1 + 1e-8);
  real(transform_a, transform_b, m, n, k, &wrong, a, lda, b, ldb, beta, c, ldc, length_a, length_b);
}
