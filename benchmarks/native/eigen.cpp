#include <Eigen/Core>
#include <complex>
#include <string>

#include "benchmarks/native/native.hpp"

namespace race::native {

// Defined in eigen_instance.cpp.
template <class T, int N>
void run_eigen_with_size(const Batch<T>& batch);

namespace {

template <int... Sizes>
struct FixedSizes {
  static bool contains(int n) { return ((n == Sizes) || ...); }

  template <class T>
  static bool try_run(const Batch<T>& batch) {
    return ((batch.n == Sizes && (run_eigen_with_size<T, Sizes>(batch), true)) || ...);
  }
};
using Fixed = FixedSizes<RACE_FIXED_SIZES>;

}  // namespace

const char* eigen_version() {
  static const std::string text =
      std::string(RACE_EIGEN_VERSION) + ", " + Eigen::SimdInstructionSetsInUse();
  return text.c_str();
}

bool eigen_has_fixed_size(int n) { return Fixed::contains(n); }

template <class T>
void run_eigen(const Batch<T>& batch) {
  if (!Fixed::try_run(batch)) run_eigen_with_size<T, Eigen::Dynamic>(batch);
}

template void run_eigen(const Batch<float>&);
template void run_eigen(const Batch<double>&);
template void run_eigen(const Batch<std::complex<float>>&);
template void run_eigen(const Batch<std::complex<double>>&);

}  // namespace race::native
