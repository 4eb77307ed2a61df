#include "benchmarks/peers.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "benchmarks/looped_routes.hpp"
#include "benchmarks/mkl_routes.hpp"
#include "benchmarks/native/native.hpp"
#ifdef RACE_HAS_XSMM
#include "benchmarks/xsmm_routes.hpp"
#endif

namespace race {
namespace {

/// Sets up a library that may be any LAPACK, and describes it.
std::string initialise_lapack(const Library& library) {
  std::string file = library.file_of("dgetrf_");
  if (!library.has("openblas_get_config")) return file;
  library.routine("openblas_set_num_threads")(1);
  return fmt::format("{} ({})", library.routine<const char*>("openblas_get_config")(), file);
}

std::string initialise_mkl(const Library& library) {
  constexpr int kSequential = 1;
  library.routine("MKL_Set_Threading_Layer")(kSequential);
  struct {
    int major, minor, update, patch;
    const char *status, *build, *processor, *platform;
  } version{};
  library.routine("MKL_Get_Version")(&version);
  return fmt::format("{}.{}, kernels for {}", version.major, version.update, version.processor);
}

}  // namespace

Peers::Peers(const std::filesystem::path& prefix, bool only_avx2) {
  if (only_avx2) setenv("LIBXSMM_TARGET", "hsw", 1);
  descriptions_.push_back(fmt::format("Eigen: {}", native::eigen_version()));
  descriptions_.push_back("linked, shoal's own LAPACK: " + initialise_lapack(Library::linked()));
  if (!prefix.empty()) {
    // These help an old OpenBLAS on a new processor, and would hold a current one back. The linked
    // one has read them already.
    unsetenv("OPENBLAS_CORETYPE");
    unsetenv("OPENBLAS_L2_SIZE");
    if (only_avx2) {
      setenv("OPENBLAS_CORETYPE", "Zen", 1);
      setenv("MKL_ENABLE_INSTRUCTIONS", "AVX2", 1);
    }
    openblas_ = Library::open(prefix / "lib/libopenblas.so");
    mkl_ = Library::open(prefix / "lib/libmkl_rt.so");
  }
  const std::string absent = "absent from the prefix that --peers gives";
  descriptions_.push_back("OpenBLAS: " + (openblas_ ? initialise_lapack(*openblas_) : absent));
  descriptions_.push_back("MKL: " + (mkl_ ? initialise_mkl(*mkl_) : absent));
#ifdef RACE_HAS_XSMM
  descriptions_.push_back("LIBXSMM: " + xsmm::initialise());
#else
  descriptions_.emplace_back("LIBXSMM: absent from this build");
#endif
}

template <class T>
Contestants<T> Peers::contestants(const Problem& problem) const {
  const bool closed_form = problem.operation == Operation::inverse && problem.n <= 4 &&
                           native::eigen_has_fixed_size(problem.n);
  Contestants<T> field{
      {"Eigen", native::run_eigen<T>, closed_form ? Kind::closed_form : Kind::ordinary}};
  add_looped_routes(field, problem, "linked", Library::linked(), Kind::linked_lapack);
  if (openblas_) add_looped_routes(field, problem, "OpenBLAS", *openblas_);
  if (mkl_) mkl::add_routes(field, problem, *mkl_);
#ifdef RACE_HAS_XSMM
  xsmm::add_routes(field, problem);
#endif
  return field;
}

template Contestants<float> Peers::contestants(const Problem&) const;
template Contestants<double> Peers::contestants(const Problem&) const;
template Contestants<std::complex<float>> Peers::contestants(const Problem&) const;
template Contestants<std::complex<double>> Peers::contestants(const Problem&) const;

}  // namespace race
