#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shoal/error.hpp"
#include "shoal/small_vector.hpp"

namespace shoal {

struct Op;

/// What became of one matrix. It is unscoped, so that it compares with the int32 values in a
/// status array. The outputs of a failed matrix are NaN.
struct Status {
  enum Code : std::int32_t {  // NOLINT(performance-enum-size): the type of a status array
    ok = 0,
    singular = 1,
    not_positive_definite = 2,
    non_finite = 3,
    not_converged = 4,
    /// Pivots that no factorisation gives, such as those counted from 0.
    invalid_pivots = 5,
  };
};

std::string_view name_of(Status::Code status);

/// Which matrices count as singular.
enum class Singular : std::uint8_t {
  /// Those that are singular to working precision, whatever the scale of rows and columns.
  working_precision,
  /// Only those with a pivot of exactly zero, for solving near-singular systems on purpose.
  exact,
};

struct Failure {
  /// Position in the batch, counted in row-major order.
  std::int64_t index = 0;
  Status::Code status = Status::ok;

  friend bool operator==(const Failure&, const Failure&) = default;
};

/// The number of failed matrices in a batch, and the first few of them. Trivially copyable.
class Failures {
 public:
  static constexpr int kListed = 8;

  [[nodiscard]] std::int64_t count() const { return count_; }
  /// By rising index.
  [[nodiscard]] const SmallVector<Failure, kListed>& first() const { return first_; }

  /// Failures may come in any order.
  void add(Failure failure);
  void merge(const Failures& other);

  /// Replaces each index i with `map(i)`, which must keep their order.
  template <class Map>
  void renumber(Map map) {
    for (Failure& failure : first_) failure.index = map(failure.index);
  }

 private:
  std::int64_t count_ = 0;
  SmallVector<Failure, kListed> first_;
};

/// "2 of 100 matrices failed: 3 (singular), 17 (non-finite)".
std::string to_string(const Failures& failures, std::int64_t batch_count);

/// Some matrices failed and no status array was given. The rest of the batch is complete.
class NumericalError : public Error {
 public:
  NumericalError(const Op& op, const Failures& failures, std::int64_t batch_count);
  [[nodiscard]] const Failures& failures() const { return failures_; }

 private:
  Failures failures_;
};

}  // namespace shoal
