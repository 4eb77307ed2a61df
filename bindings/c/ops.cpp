#include "bindings/c/ops.hpp"

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "bindings/c/boundary.hpp"
#include "bindings/c/tensors.hpp"
#include "shoal/blocks.hpp"
#include "shoal/catalogue.hpp"

struct shoal_block_plan {  // NOLINT(readability-identifier-naming): C's name
  shoal::BlockPlan blocks;
};

namespace shoal::c {
namespace {

/// The value, of the option's kind where `given` can be read so. set_option_value() refuses others.
OptionValue value_of(const Op& op, OptionKind kind, const shoal_option& given) {
  if (given.list != nullptr || given.length != 0) {
    if (given.length < 1 || given.length > kMaxRank || given.list == nullptr) {
      fail(op.name, "the list for {} needs a pointer, and a length from 1 to {}", given.name,
           kMaxRank);
    }
    return Shape(std::span(given.list, static_cast<std::size_t>(given.length)));
  }
  const double number = given.number;
  if (given.imaginary == 0 && std::trunc(number) == number && std::abs(number) < 0x1p53) {
    const auto integer = static_cast<std::int64_t>(number);
    if (kind == OptionKind::integer) return integer;
    if (kind == OptionKind::integers) return Shape(integer);
    if (kind == OptionKind::flag && (integer == 0 || integer == 1)) return integer == 1;
  }
  return std::complex(number, given.imaginary);
}

/// The views of a call's inputs or outputs, held without allocating.
template <class AnyView>
class Operands {
 public:
  Operands(const Context& ctx, const Op& op, std::span<const OperandSpec> specs,
           const DLTensor* const* tensors, int count) {
    while (count > 0 && specs[count - 1].is_optional && tensors[count - 1] == nullptr) --count;
    for (; count_ < count; ++count_) {
      std::construct_at(&views_[count_],
                        view_of(ctx, op.name, specs[count_].name, tensors[count_]));
    }
  }

  operator std::span<const AnyView>() const { return {views_, views_ + count_}; }

 private:
  static_assert(std::is_trivially_destructible_v<AnyView>);
  union {  // Views have no default constructor.
    AnyView views_[kMaxOperands];
  };
  int count_ = 0;
};

/// Calls `function` with the arguments of shoal::apply().
template <class Function>
shoal_result with_call(const shoal_context* ctx, const char* name, const DLTensor* const* inputs,
                       int input_count, const DLTensor* const* outputs, int output_count,
                       const DLTensor* status, const shoal_option* options,
                       const Function& function) {
  return guarded([&] {
    const Op& op = op_named(name);
    Context& context = context_of(op.name, ctx);
    check_counts(op, inputs != nullptr, input_count, outputs != nullptr, output_count);
    const Operands<ConstView> read(context, op, op.inputs, inputs, input_count);
    const Operands<View> written(context, op, op.outputs, outputs, output_count);
    function(context, op, read, written, options_of(context, op, outputs[0], status, options));
  });
}

}  // namespace

const Op& op_named(const char* name) { return find_op(not_null("apply", "the op's name", name)); }

void check_counts(const Op& op, bool has_inputs, int input_count, bool has_outputs,
                  int output_count) {
  if (input_count < required_inputs(op) || input_count > std::ssize(op.inputs) ||
      output_count != std::ssize(op.outputs)) {
    const auto names = [](std::span<const OperandSpec> specs) {
      std::vector<std::string> all;
      for (const OperandSpec& spec : specs) {
        all.push_back(fmt::format("{}{}", spec.is_optional ? "optionally " : "", spec.name));
      }
      return fmt::to_string(fmt::join(all, ", "));
    };
    fail(op.name, "reads {} and writes {}, but got {} input(s) and {} output(s)", names(op.inputs),
         names(op.outputs), input_count, output_count);
  }
  if (!has_inputs) fail(op.name, "the list of inputs is a null pointer");
  if (!has_outputs) fail(op.name, "the list of outputs is a null pointer");
}

Options options_of(const Context& ctx, const Op& op, const DLTensor* output, const DLTensor* status,
                   const shoal_option* given) {
  Options options = default_options(op);
  if (output != nullptr && std::ranges::count(op.options, "out_dtype", &OptionSpec::name) > 0) {
    const DType dtype = view_of(ctx, op.name, op.outputs[0].name, output).dtype();
    set_option(op, options, "out_dtype", name_of(dtype));
  }
  if (status != nullptr) options.status = view_of(ctx, op.name, "status", status);
  for (; given != nullptr && given->name != nullptr; ++given) {
    const auto spec = std::ranges::find(op.options, given->name, &OptionSpec::name);
    if (given->choice != nullptr || spec == op.options.end()) {
      // An unknown name is refused there.
      set_option(op, options, given->name, given->choice != nullptr ? given->choice : "");
    } else {
      set_option_value(op, options, given->name, value_of(op, spec->kind(), *given));
    }
  }
  return options;
}

}  // namespace shoal::c

using namespace shoal::c;

const char* shoal_op_name(int index) {
  const char* name = nullptr;
  guarded([&] {
    const auto ops = shoal::catalogue();
    // Names are whole string literals, so they end in a null.
    if (index >= 0 && index < std::ssize(ops)) name = ops[index]->name.data();
  });
  return name;
}

shoal_result shoal_apply(shoal_context* ctx, const char* op, const DLTensor* const* inputs,
                         int input_count, const DLTensor* const* outputs, int output_count,
                         const DLTensor* status, const shoal_option* options) {
  return with_call(ctx, op, inputs, input_count, outputs, output_count, status, options,
                   [](auto&&... call) { shoal::apply(call...); });
}

shoal_result shoal_workspace_size(shoal_context* ctx, const char* op, const DLTensor* const* inputs,
                                  int input_count, const DLTensor* const* outputs, int output_count,
                                  const DLTensor* status, const shoal_option* options,
                                  size_t* bytes) {
  return with_call(ctx, op, inputs, input_count, outputs, output_count, status, options,
                   [&](auto&&... call) {
                     *not_null(op, "the place for the size", bytes) = workspace_size(call...);
                   });
}

shoal_result shoal_allocate_outputs(shoal_context* ctx, const char* op,
                                    const DLTensor* const* inputs, int input_count,
                                    DLManagedTensor** outputs, int output_count,
                                    const shoal_option* options) {
  if (outputs != nullptr) std::fill_n(outputs, output_count, nullptr);
  return guarded([&] {
    const shoal::Op& found = op_named(op);
    const shoal::Context& context = context_of(op, ctx);
    check_counts(found, inputs != nullptr, input_count, outputs != nullptr, output_count);
    const Operands<shoal::ConstView> read(context, found, found.inputs, inputs, input_count);
    std::vector<ManagedTensor> made;
    for (const shoal::Tensor& tensor : allocate_outputs(
             context, found, read, options_of(context, found, nullptr, nullptr, options))) {
      made.push_back(to_dlpack(tensor));
    }
    for (ManagedTensor& tensor : made) *outputs++ = tensor.release();
  });
}

shoal_result shoal_block_plan_create(shoal_block_plan** plan, shoal_context* ctx,
                                     const int64_t* sizes, int64_t count, int column_major) {
  return guarded([&] {
    using shoal::MatrixOrder;
    constexpr std::string_view kOp = "block_plan_create";
    *not_null(kOp, "the place for the plan", plan) = nullptr;
    if (count < 0) shoal::fail(kOp, "the count is {}", count);
    if (count > 0) not_null(kOp, "the list of sizes", sizes);
    *plan = new shoal_block_plan{
        {context_of(kOp, ctx),
         {sizes, static_cast<std::size_t>(count)},
         column_major != 0 ? MatrixOrder::column_major : MatrixOrder::row_major}};
  });
}

void shoal_block_plan_destroy(shoal_block_plan* plan) { delete plan; }

shoal_result shoal_apply_blocks(shoal_context* ctx, const shoal_block_plan* plan, const char* op,
                                const DLTensor* const* inputs, int input_count,
                                const DLTensor* const* outputs, int output_count,
                                const DLTensor* status, const shoal_option* options) {
  return with_call(ctx, op, inputs, input_count, outputs, output_count, status, options,
                   [&](shoal::Context& context, auto&&... call) {
                     shoal::apply(context, not_null(op, "the plan", plan)->blocks, call...);
                   });
}
