#pragma once

// One description per operation. Checks, allocation, workspace, sharding and the program are each
// written once against it.

#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "shoal/context.hpp"
#include "shoal/status.hpp"
#include "shoal/tensor.hpp"
#include "shoal/view.hpp"

namespace shoal {

inline constexpr int kMaxOperands = 4;  ///< Inputs of an op, and likewise outputs.
inline constexpr int kMaxOptions = 8;

/// The position of a choice in its list, or a scalar.
using OptionValue = std::variant<std::int64_t, std::complex<double>>;

struct OptionSpec {
  std::string_view name;
  std::string_view help;
  /// Also fixes the option's type.
  OptionValue default_value;
  /// Empty for a scalar.
  std::span<const std::string_view> choices = {};
};

/// The options of any op: one value for each of its OptionSpecs, in order.
struct Options {
  SmallVector<OptionValue, kMaxOptions> values = {};
  /// Receives one int32 Status per matrix, in the batch's shape.
  std::optional<View> status = std::nullopt;
};

struct OperandSpec {
  std::string_view name;
  /// One letter per core axis, as in a NumPy gufunc: "nk" is an n by k matrix. The axes before
  /// them are batch axes, which broadcast.
  std::string_view axes;
  /// For an output: the input that it may be, element for element.
  std::optional<int> in_place_of = std::nullopt;
};

/// What is known of an input without its data. Messages call it `name`.
struct Argument {
  std::string_view name;
  DType dtype = DType::float64;
  Shape shape;
};

/// The shapes of one call. It can be split along any batch axis; an input's batch axes are those
/// before its core axes, aligned with the end of `batch`.
struct Geometry {
  DType dtype = DType::float64;
  Shape batch;
  SmallVector<int, kMaxOperands> input_core_ranks;
  SmallVector<Shape, kMaxOperands> output_cores;

  [[nodiscard]] Shape output_shape(int output) const { return batch.append(output_cores[output]); }
};

struct Call;

/// An op on one backend.
struct Kernel {
  std::size_t (*workspace_size)(const Call& call) = nullptr;
  Failures (*run)(const Call& call, std::byte* workspace) = nullptr;
};

struct Op {
  std::string_view name;
  /// One line, for help texts.
  std::string_view summary;
  std::span<const OperandSpec> inputs;
  std::span<const OperandSpec> outputs;
  std::span<const DType> dtypes;
  std::span<const OptionSpec> options;
  /// Whether a matrix can fail.
  bool reports_status = false;
  /// For an op whose shapes do not follow from the operands' axes alone.
  Geometry (*geometry)(const Op&, std::span<const Argument>, const Options&) = nullptr;
  /// The option that scales the outputs' old values, which a new output does not have.
  std::optional<int> accumulates_with = std::nullopt;
  Kernel cpu = {};
  Kernel cuda = {};
};

Options default_options(const Op& op);

/// Sets an option by name, to one of its choices or to a scalar.
void set_option(const Op& op, Options& options, std::string_view name, std::string_view choice);
void set_option(const Op& op, Options& options, std::string_view name, std::complex<double> scalar);

/// Checks the number, dtypes and shapes of the inputs, and the options' values.
Geometry describe(const Op& op, std::span<const Argument> inputs, const Options& options);
Geometry describe(const Op& op, std::span<const ConstView> inputs, const Options& options);

/// Uninitialised outputs whose axes are ordered in memory like those of the first input.
std::vector<Tensor> allocate_outputs(const Context& ctx, const Op& op,
                                     std::span<const ConstView> inputs, const Options& options);

/// The bytes that Context::set_workspace() needs for this call. They depend on shapes, strides and
/// threads, and are bounded whatever the batch. No data is read, so the pointers may be null.
std::size_t workspace_size(const Context& ctx, const Op& op, std::span<const ConstView> inputs,
                           std::span<const View> outputs, const Options& options);

/// Makes every check that try_apply() makes and reserves its workspace, but writes nothing.
void prepare(Context& ctx, const Op& op, std::span<const ConstView> inputs,
             std::span<const View> outputs, const Options& options);

/// Checks and runs an op. With options.status, failures go there and none is returned.
[[nodiscard]] Failures try_apply(Context& ctx, const Op& op, std::span<const ConstView> inputs,
                                 std::span<const View> outputs, const Options& options);

/// The same, but throws NumericalError for the failures that try_apply() returns.
void apply(Context& ctx, const Op& op, std::span<const ConstView> inputs,
           std::span<const View> outputs, const Options& options);

/// The allocating form.
std::vector<Tensor> apply(Context& ctx, const Op& op, std::span<const ConstView> inputs,
                          const Options& options);

}  // namespace shoal
