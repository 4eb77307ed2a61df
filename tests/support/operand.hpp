#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <vector>

#include "shoal/tensor.hpp"
#include "tests/support/array.hpp"

namespace shoal::test {

/// Ways to lay a batch out in memory.
enum class Arrangement : std::uint8_t {
  row_major,
  column_major,        ///< Each matrix is; the batch axes stay outermost.
  interleaved,         ///< First axis innermost, as in a Kokkos LayoutLeft view.
  interleaved_rows,    ///< Batch axes innermost, then columns.
  padded,              ///< Row-major, with a gap at the end of every axis.
  padded_columns,      ///< The same for column_major.
  padded_interleaved,  ///< The same for interleaved.
  every_other,         ///< Row-major, with a gap after each element.
  reversed,            ///< Row-major, with all strides negative.
  reversed_batch,      ///< Row-major matrices, from last to first.
  // Zero strides, for inputs whose values repeat along those axes.
  repeated_batch,
  repeated_rows,
  repeated_columns,
};

/// Those that suit any values, in inputs and outputs alike.
inline constexpr std::array kArrangements{
    Arrangement::row_major,          Arrangement::column_major, Arrangement::interleaved,
    Arrangement::interleaved_rows,   Arrangement::padded,       Arrangement::padded_columns,
    Arrangement::padded_interleaved, Arrangement::every_other,  Arrangement::reversed,
    Arrangement::reversed_batch};

/// The three that have fast paths.
inline constexpr std::array kPackedArrangements{Arrangement::row_major, Arrangement::column_major,
                                                Arrangement::interleaved};

std::ostream& operator<<(std::ostream& out, Arrangement arrangement);

Layout arrange(Arrangement arrangement, const Shape& shape, int core_rank = 2);

/// The end of a buffer that touches an inaccessible page.
enum class Fence : std::uint8_t { after, before };

/// Bytes on the context's device. On the CPU, stepping over the fenced end crashes, and pages take
/// no memory until they are touched.
Tensor fenced_bytes(const Context& ctx, Index size, Fence fence = Fence::after);

/// A fenced tensor that knows what was stored in it. Its memory is reached only through
/// shoal::copy, so it can be on any device.
class Operand {
 public:
  /// An input's gaps are NaN, which spoils whatever reads them. An output starts as a finite
  /// pattern, so that writing NaN shows.
  enum class Role : std::uint8_t { input, output };

  Operand(Context& ctx, DType dtype, const Layout& layout, Role role, Fence fence = Fence::after);

  [[nodiscard]] const View& view() const { return view_; }

  /// Values are in row-major order. The dtype is a floating one or int32.
  void store(const std::vector<Scalar>& values);
  [[nodiscard]] std::vector<Scalar> load() const;

  /// Whether all bytes, or all those between the elements, are as they were stored.
  [[nodiscard]] bool is_unchanged() const;
  [[nodiscard]] bool gaps_are_unchanged() const;

 private:
  void upload();
  [[nodiscard]] std::vector<std::uint8_t> download() const;

  Context* ctx_;
  Tensor memory_;
  View view_;
  std::vector<Index> byte_offsets_;
  std::vector<std::uint8_t> stored_;
};

}  // namespace shoal::test
