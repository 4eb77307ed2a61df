#pragma once

// Plain loops over LAPACK, with the workspace allocated once.

#include <algorithm>
#include <complex>
#include <cstddef>
#include <string>
#include <vector>

#include "benchmarks/library.hpp"
#include "benchmarks/spectral/problem.hpp"

namespace race {

template <class T>
using RealOf = decltype(std::real(T{}));

/// An op has two drivers: the QR iteration or unblocked code, and divide and conquer or blocks.
template <class T>
class LapackLoop {
  using Batch = Factorings<T, RealOf<T>>;

 public:
  LapackLoop(const Library& library, const Batch& batch, bool for_large)
      : n_(batch.n),
        for_large_(for_large),
        size_(8 * (n_ + 64) * (n_ + 64)),
        driver_(library.typed<T>('?' + driver_name(batch, for_large) + '_')),
        form_q_(library.typed<T>(std::string(kIsComplex<T> ? "?ung" : "?org") +
                                 (for_large ? "qr_" : "2r_"))),
        copy_(std::size_t{1} * batch.rows() * n_),
        side_(batch.rows()),
        work_(size_),
        reals_(size_),
        integers_(size_) {}

  static std::string driver_name(const Batch& batch, bool for_large) {
    if (batch.op == Decomposition::qr) return for_large ? "geqrf" : "geqr2";
    if (batch.solves()) return for_large ? "gelsd" : "gelss";
    if (!batch.is_hermitian()) return for_large ? "gesdd" : "gesvd";
    return std::string(kIsComplex<T> ? "heev" : "syev") + (for_large ? "d" : "");
  }

  void operator()(const Batch& batch) {
    const bool in_place = batch.op == Decomposition::eigh || batch.op == Decomposition::qr;
    for (std::int64_t i = 0; i < batch.count; ++i) {
      const Batch one = batch[i];
      T* const a = in_place ? one.left : copy_.data();
      std::copy_n(one.a, copy_.size(), a);
      if (batch.is_hermitian()) {
        eigh(one, a);
      } else if (batch.op == Decomposition::qr) {
        qr(one);
      } else if (batch.solves()) {
        lstsq(one);
      } else {
        svd(one, a);
      }
    }
  }

 private:
  /// The hidden length of a character argument.
  static constexpr std::size_t kOne = 1;

  void eigh(const Batch& one, T* a) {
    const auto call = [&](auto... more_work) {
      driver_(one.has_vectors() ? "V" : "N", "L", &n_, a, &n_, one.values, work_.data(), &size_,
              more_work..., &info_, kOne, kOne);
    };
    if (kIsComplex<T>) {
      for_large_ ? call(reals_.data(), &size_, integers_.data(), &size_) : call(reals_.data());
    } else {
      for_large_ ? call(integers_.data(), &size_) : call();
    }
  }

  void qr(const Batch& one) {
    const auto call = [&](auto... size) {
      driver_(&n_, &n_, one.left, &n_, copy_.data(), work_.data(), size..., &info_);
      for (int j = 0; j < n_; ++j) {
        std::fill_n(std::copy_n(one.left + j * n_, j + 1, one.right + j * n_), n_ - j - 1, T{});
      }
      form_q_(&n_, &n_, &n_, one.left, &n_, copy_.data(), work_.data(), size..., &info_);
    };
    for_large_ ? call(&size_) : call();
  }

  void svd(const Batch& one, T* a) {
    const char* const job = one.has_vectors() ? "A" : "N";
    const auto call = [&](auto... reals) {
      if (for_large_) {
        driver_(job, &n_, &n_, a, &n_, one.values, one.left, &n_, one.right, &n_, work_.data(),
                &size_, reals..., integers_.data(), &info_, kOne);
      } else {
        driver_(job, job, &n_, &n_, a, &n_, one.values, one.left, &n_, one.right, &n_, work_.data(),
                &size_, reals..., &info_, kOne, kOne);
      }
    };
    kIsComplex<T> ? call(reals_.data()) : call();
  }

  void lstsq(const Batch& one) {
    const int m = one.rows();
    const int sides = 1;
    const RealOf<T> rcond = -1;
    int rank = 0;
    std::copy_n(one.right, m, side_.begin());
    const auto call = [&](auto... more_work) {
      driver_(&m, &n_, &sides, copy_.data(), &m, side_.data(), &m, one.values, &rcond, &rank,
              work_.data(), &size_, more_work..., &info_);
    };
    if (kIsComplex<T>) {
      for_large_ ? call(reals_.data(), integers_.data()) : call(reals_.data());
    } else {
      for_large_ ? call(integers_.data()) : call();
    }
    std::copy_n(side_.begin(), n_, one.left);
  }

  int n_;
  bool for_large_;
  int size_;
  int info_ = 0;
  Routine<void> driver_;
  Routine<void> form_q_;
  std::vector<T> copy_;
  std::vector<T> side_;
  std::vector<T> work_;
  std::vector<RealOf<T>> reals_;
  std::vector<int> integers_;
};

}  // namespace race
