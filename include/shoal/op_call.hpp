#pragma once

// One call of a catalogued op, on variables or on the caller's buffers.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shoal/catalogue.hpp"
#include "shoal/variables.hpp"

namespace shoal {

/// All of a call but its data. Any number of calls can be stamped from one.
struct CallPrototype {
  /// Output i goes to the variable (node, i).
  int node = 0;
  /// From find_op().
  const Op* op = nullptr;
  std::vector<VariableId> inputs = {};
  /// Set the op's choices, integers and flags, and its scalars, in the op's order of options.
  std::vector<std::int64_t> integers = {};
  std::vector<double> reals = {};
  /// Any option by name. These are applied last.
  std::map<std::string, OptionValue> named = {};
  /// Whether an output that may be an input is that input.
  bool in_place = false;

  /// Throws if there is no op, or it has no such options.
  [[nodiscard]] Options options() const;
};

namespace detail {

[[noreturn]] void refuse_call(const CallPrototype& call, const std::string& cause);

/// Allocates the outputs that are missing, and runs the op.
void execute(Context& ctx, const Op& op, std::span<const Tensor> inputs,
             std::span<std::optional<Tensor>> outputs, const Options& options);

}  // namespace detail

/// How a kind of value is computed on.
template <class Value>
struct Executor {
  static void run(const Op& op, std::span<const Value> inputs,
                  std::span<std::optional<Value>> outputs, const Options& options, Context& ctx) {
    detail::execute(ctx, op, inputs, outputs, options);
  }
  static bool is_on_gpu(const Context& ctx) { return ctx.device().kind == DeviceKind::cuda; }
};

template <class Value>
class BasicOpCall : public CallPrototype {
 public:
  using Space = BasicVariableSpace<Value>;

  /// Without a space, every input must be bound. A space must outlive the call.
  explicit BasicOpCall(const CallPrototype& prototype = {}, Space* space = nullptr)
      : CallPrototype(prototype), space_(space) {}

  /// As Options::status.
  std::optional<View> status;

  /// Gives an operand directly, with no copy. It takes the place of a variable. If `on_gpu` is
  /// given too, that is what a GPU uses, and the caller keeps the two alike.
  void bind_input(int position, const Value& value, const std::optional<Value>& on_gpu = {}) {
    bind(bound_inputs_, position, {value, on_gpu});
  }
  void bind_output(int position, const Value& value, const std::optional<Value>& on_gpu = {}) {
    bind(bound_outputs_, position, {value, on_gpu});
  }

  /// The number of inputs, picked or bound.
  [[nodiscard]] int width() const {
    const int bound = bound_inputs_.empty() ? 0 : bound_inputs_.rbegin()->first + 1;
    return std::max(static_cast<int>(inputs.size()), bound);
  }

  /// What a call on a CPU, or on a GPU, would read.
  [[nodiscard]] const Value& input(int position, bool on_gpu = false) const {
    if (const Value* const bound = find(bound_inputs_, position, on_gpu)) return *bound;
    if (position < 0 || position >= std::ssize(inputs)) {
      detail::refuse_call(*this,
                          "input " + std::to_string(position) + " was neither picked nor bound");
    }
    return space().get(inputs[static_cast<std::size_t>(position)]).value();
  }

  /// The variable that receives an output. It is made if need be.
  BasicVariable<Value>& ensure_output(int position = 0) { return space().ensure({node, position}); }

  /// Takes a Context, or nothing for sharded values. Returns the outputs, and puts them in the
  /// space if there is one. Those that are not bound or in place are new, except that an op which
  /// scales its output's old values takes them from the space. If matrices fail, the outputs are
  /// put in the space before NumericalError is thrown.
  template <class... Where>
  std::vector<Value> run(Where&... where) {
    Options all = options();
    all.status = status;
    const bool on_gpu = Executor<Value>::is_on_gpu(where...);
    std::vector<Value> operands;
    operands.reserve(static_cast<std::size_t>(width()));
    for (int i = 0; i < width(); ++i) operands.push_back(input(i, on_gpu));
    std::vector<std::optional<Value>> results = given_outputs(operands, all, on_gpu);
    try {
      Executor<Value>::run(*op, operands, results, all, where...);
    } catch (const NumericalError&) {
      publish(results);
      throw;
    }
    return publish(results);
  }

 private:
  struct Binding {
    Value value;
    std::optional<Value> on_gpu;
  };
  using Bindings = std::map<int, Binding>;

  void bind(Bindings& bindings, int position, const Binding& binding) const {
    if (position < 0 || position >= kMaxOperands) {
      detail::refuse_call(*this, "no op has an operand " + std::to_string(position));
    }
    bindings.insert_or_assign(position, binding);
  }

  static const Value* find(const Bindings& bindings, int position, bool on_gpu) {
    const auto found = bindings.find(position);
    if (found == bindings.end()) return nullptr;
    return on_gpu && found->second.on_gpu ? &*found->second.on_gpu : &found->second.value;
  }

  [[nodiscard]] Space& space() const {
    if (space_ == nullptr) detail::refuse_call(*this, "it uses variables, but has no space");
    return *space_;
  }

  [[nodiscard]] std::vector<std::optional<Value>> given_outputs(const std::vector<Value>& operands,
                                                                const Options& all,
                                                                bool on_gpu) const {
    const auto count = static_cast<int>(op->outputs.size());
    if (bound_outputs_.lower_bound(count) != bound_outputs_.end()) {
      detail::refuse_call(*this, "an output was bound past the op's " + std::to_string(count));
    }
    std::vector<std::optional<Value>> results(op->outputs.size());
    bool any_in_place = false;
    for (int i = 0; i < count; ++i) {
      std::optional<Value>& result = results[static_cast<std::size_t>(i)];
      const std::optional<int> source = op->outputs[static_cast<std::size_t>(i)].in_place_of;
      any_in_place |= source.has_value();
      if (const Value* const bound = find(bound_outputs_, i, on_gpu)) {
        result = *bound;
      } else if (in_place && source && *source < std::ssize(operands)) {
        result = operands[static_cast<std::size_t>(*source)];
      } else if (op->accumulates_with &&
                 all.values[*op->accumulates_with] != OptionValue(std::complex(0.0))) {
        result = space().get({node, i}).value();
      }
    }
    if (in_place && !any_in_place) detail::refuse_call(*this, "the op cannot work in place");
    return results;
  }

  std::vector<Value> publish(const std::vector<std::optional<Value>>& results) {
    std::vector<Value> values;
    for (int i = 0; i < std::ssize(results); ++i) {
      const std::optional<Value>& result = results[static_cast<std::size_t>(i)];
      if (!result) continue;
      if (space_ != nullptr) ensure_output(i).set(*result);
      values.push_back(*result);
    }
    return values;
  }

  Space* space_;
  Bindings bound_inputs_;
  Bindings bound_outputs_;
};

using OpCall = BasicOpCall<Tensor>;

}  // namespace shoal
