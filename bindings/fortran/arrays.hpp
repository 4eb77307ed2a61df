#pragma once

// Fortran's array descriptors as the C API's arguments.
//
// An array's axes are its dimensions from last to first, so that the batch comes first and its
// elements keep their order. The rows and columns of a matrix then change places again, which makes
// a(i, j, m) row i and column j of matrix m.

#include <ISO_Fortran_binding.h>

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "shoal/op.hpp"
#include "shoal/shoal.h"

namespace shoal::fortran {

/// A DLTensor that holds its shape and strides.
class Array {
 public:
  Array() = default;
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;

  /// `array` may be absent.
  void assign(std::string_view op, std::string_view name, const CFI_cdesc_t* array, Device device,
              bool is_matrix = false);

  /// Null if the array is absent.
  [[nodiscard]] const DLTensor* tensor() const { return present_ ? &tensor_ : nullptr; }

  /// The axis of a dimension, which counts from 1.
  [[nodiscard]] int axis_of(std::string_view op, int dimension) const;

 private:
  bool present_ = false;
  bool is_matrix_ = false;
  DLTensor tensor_;
  std::array<std::int64_t, kMaxRank> shape_;
  std::array<std::int64_t, kMaxRank> strides_;
};

/// The module's shoal_option.
struct Option {
  std::array<char, 32> name;
  std::array<char, 32> choice;
  double number;
  double imaginary;
  std::array<std::int64_t, kMaxRank> list;
  int length;
};

inline constexpr int kMaxArrays = 2 * kMaxOperands;

/// The arguments of the module's shoal_apply. Those that are absent are null.
struct Arguments {
  const char* op;
  std::array<const CFI_cdesc_t*, kMaxArrays> operands;
  const CFI_cdesc_t* status;
  const CFI_cdesc_t* options;
  const CFI_cdesc_t* split;
};

/// The same as the C API takes them.
struct ConvertedCall {
  ConvertedCall(const Arguments& given, Device device);

  [[nodiscard]] const shoal_option* options() const { return c_options.data(); }

  int input_count;
  int output_count;
  /// The inputs, and then the outputs.
  std::array<Array, kMaxArrays> operands;
  Array status;
  std::vector<Option> reordered_options;
  std::vector<shoal_option> c_options;
};

/// Element `i`, from 0, of an array of rank 1.
template <class T>
const T& element(const CFI_cdesc_t& vector, std::int64_t i) {
  return *reinterpret_cast<const T*>(static_cast<const char*>(vector.base_addr) +
                                     i * vector.dim[0].sm);
}

}  // namespace shoal::fortran
