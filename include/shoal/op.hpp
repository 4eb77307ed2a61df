#pragma once

// One description per operation. Checks, allocation, workspace, sharding and the program are each
// written once against it.

#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "shoal/context.hpp"
#include "shoal/status.hpp"
#include "shoal/tensor.hpp"
#include "shoal/view.hpp"

namespace shoal {

inline constexpr int kMaxOperands = 4;  ///< Inputs of an op, and likewise outputs.
inline constexpr int kMaxOptions = 10;

/// An integer or the position of a choice in its list; a scalar; a flag; a list of integers; or a
/// scalar that was not given.
using OptionValue = std::variant<std::int64_t, std::complex<double>, bool, Shape, std::monostate>;

enum class OptionKind : std::uint8_t { choice, integer, scalar, flag, integers };

struct OptionSpec {
  std::string_view name;
  std::string_view help;
  /// Also fixes the option's type.
  OptionValue default_value;
  std::span<const std::string_view> choices = {};

  [[nodiscard]] OptionKind kind() const;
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
  /// For an operand that does not have the call's dtype, such as pivots.
  std::optional<DType> dtype = std::nullopt;
  /// For an output that is real even if the call is complex, such as eigenvalues.
  bool is_real = false;
  /// For the last inputs: whether a call may leave this one out.
  bool is_optional = false;
  /// For an input: whether it may be one host element of shape (), whatever the context's device.
  bool may_be_host_scalar = false;
  /// For an input: the option that holds its scale. If that is given, the input is int8 or uint8.
  std::optional<int> quantized_with = std::nullopt;
};

/// What is known of an input without its data. Messages call it `name`.
struct Argument {
  std::string_view name;
  DType dtype = DType::float64;
  Shape shape;
};

/// The shapes and dtypes of one call. An input's batch axes are those before its core axes, aligned
/// with the end of `batch`. split.hpp tells how a call can be cut into smaller ones.
struct Geometry {
  /// That of the inputs which must have one dtype.
  DType dtype = DType::float64;
  Shape batch;
  SmallVector<int, kMaxOperands> input_core_ranks;
  SmallVector<Shape, kMaxOperands> output_cores;
  SmallVector<DType, kMaxOperands> output_dtypes;
  /// The letters of each input's core axes, where the shapes follow from a signature.
  SmallVector<std::string_view, kMaxOperands> input_axes;

  [[nodiscard]] Shape output_shape(int output) const { return batch.append(output_cores[output]); }
};

/// Input shapes and options that an op accepts, for self-tests and benchmarks.
struct Example {
  SmallVector<Shape, kMaxOperands> inputs;
  Options options;
};

struct Call;
struct Reducer;
struct SplitAxis;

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
  /// Whether the outputs of a singular matrix stand, where those of other failures are NaN.
  bool keeps_singular = false;
  /// For an op whose shapes do not follow from the operands' axes alone.
  Geometry (*geometry)(const Op&, std::span<const Argument>, const Options&) = nullptr;
  /// The option that scales the output's old values, which a new output does not have. Such an op
  /// is a product as in einsum: any core axis can be split, and those not in the output are summed.
  std::optional<int> accumulates_with = std::nullopt;
  /// For an op that can be split along other axes than those.
  std::vector<SplitAxis> (*split_axes)(const Op&, std::span<const Argument>,
                                       const Options&) = nullptr;
  /// For such an op, if one of those axes is reduced.
  const Reducer* reducer = nullptr;
  /// For an op that refuses the example that follows from its signature and default options.
  void (*amend_example)(Example& example, std::int64_t count, std::int64_t size) = nullptr;
  Kernel cpu = {};
  Kernel cuda = {};
};

Options default_options(const Op& op);

/// Sets an option by name, to one of its choices or to a scalar.
void set_option(const Op& op, Options& options, std::string_view name, std::string_view choice);
void set_option(const Op& op, Options& options, std::string_view name, std::complex<double> scalar);
/// The same for a value of any kind, which must be the option's.
void set_option_value(const Op& op, Options& options, std::string_view name,
                      const OptionValue& value);

/// "alpha 2+0j", "stride (2, 2)". Values that differ in meaning differ in text, even invalid ones.
std::string option_text(const OptionSpec& spec, const OptionValue& value);

/// The number of inputs that are not optional.
int required_inputs(const Op& op);

/// The dtypes that an input may have by itself: int32 for pivots, int8 and uint8 if it is
/// quantised. Empty for the inputs that must all have the same one of op.dtypes.
std::span<const DType> own_dtypes(const Op& op, int input, const Options& options);

/// A batch of `count` problems whose other axes have extent `size`.
Example example_of(const Op& op, std::int64_t count, std::int64_t size);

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
