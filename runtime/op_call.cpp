#include "shoal/op_call.hpp"

#include <algorithm>

#include "src/fail.hpp"

namespace shoal {
namespace {

std::string checked_name(const char* name) {
  if (name == nullptr) fail("VariableId", "the name is a null pointer");
  return name;
}

}  // namespace

VariableId::VariableId(const char* name) : name_(checked_name(name)) {}

std::string to_string(const VariableId& id) {
  return id.name_ ? fmt::format("'{}'", *id.name_) : fmt::format("({}, {})", id.node_, id.output_);
}

Options CallPrototype::options() const {
  if (op == nullptr) detail::refuse_call(*this, "it has no op");
  Options options = default_options(*op);
  std::size_t integer_options = 0;
  std::size_t real_options = 0;
  for (const OptionSpec& spec : op->options) {
    if (spec.kind() == OptionKind::integers) continue;
    if (spec.kind() == OptionKind::scalar) {
      if (real_options < reals.size()) set_option(*op, options, spec.name, reals[real_options]);
      ++real_options;
      continue;
    }
    if (integer_options < integers.size()) {
      const std::int64_t value = integers[integer_options];
      set_option_value(
          *op, options, spec.name,
          spec.kind() == OptionKind::flag ? OptionValue(value != 0) : OptionValue(value));
    }
    ++integer_options;
  }
  if (integers.size() > integer_options || reals.size() > real_options) {
    detail::refuse_call(
        *this, fmt::format("the op takes {} integer and {} real arguments, but got {} and {}",
                           integer_options, real_options, integers.size(), reals.size()));
  }
  for (const auto& [name, value] : named) set_option_value(*op, options, name, value);
  return options;
}

void detail::refuse_call(const CallPrototype& call, const std::string& cause) {
  fail(call.op != nullptr ? call.op->name : "OpCall", "node {}: {}", call.node, cause);
}

void detail::execute(Context& ctx, const Op& op, std::span<const Tensor> inputs,
                     std::span<std::optional<Tensor>> outputs, const Options& options) {
  const std::vector<ConstView> operands(inputs.begin(), inputs.end());
  if (!std::ranges::all_of(outputs, &std::optional<Tensor>::has_value)) {
    const std::vector<Tensor> fresh = allocate_outputs(ctx, op, operands, options);
    for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = outputs[i].value_or(fresh[i]);
  }
  std::vector<View> results;
  results.reserve(outputs.size());
  for (const std::optional<Tensor>& output : outputs) results.push_back(output->view());
  shoal::apply(ctx, op, operands, results, options);
}

}  // namespace shoal
