#include "cli/script/schedule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "cli/number_types.hpp"
#include "distributed/placement.hpp"

namespace shoal::cli {
namespace {

class Planner {
 public:
  Planner(const Script& script, int ranks) : script_(script), ranks_(ranks) {}

  Schedule plan() {
    for (const FileEntry& input : script_.inputs) open(input);
    for (const WrittenStep& step : script_.steps) add_step(step);
    for (const FileEntry& output : script_.outputs) add_output(output);
    plan_lifetimes();
    return std::move(schedule_);
  }

 private:
  Slot& slot(std::size_t number) { return schedule_.slots[number]; }

  std::size_t add_slot(Slot added) {
    schedule_.slots.push_back(std::move(added));
    uses_.emplace_back();
    return schedule_.slots.size() - 1;
  }

  [[nodiscard]] VariableId next_outside_id() const {
    return -1 - static_cast<int>(schedule_.slots.size());
  }

  void open(const FileEntry& input) {
    const auto& [name, line] = input.variable;
    script_.at_line(line, [&] { schedule_.readers.emplace_back(input.path); });
    const npy::Header& header = schedule_.readers.back().header();
    const DType dtype = smallest_for(header.type, kAllDTypes).value();
    names_[name] = add_slot({name, next_outside_id(), line, dtype, header.shape, std::nullopt,
                             schedule_.readers.size() - 1});
    give_type(names_[name], header.type);
  }

  void give_type(std::size_t number, npy::ScalarType type) {
    if (!type.is_floating() && type != slot(number).type()) slot(number).stands_for = type;
  }

  [[nodiscard]] std::size_t find(const Word& name) const {
    if (const auto found = names_.find(name.text); found != names_.end()) return found->second;
    std::vector<std::string> known;
    known.reserve(names_.size());
    for (const auto& entry : names_) known.push_back(entry.first);
    script_.refuse(name.line, no_such("variable", name.text, known));
  }

  /// A file promotes by its own type, which may be narrower than any dtype.
  npy::ScalarType type_of(std::size_t number) {
    const Slot& value = slot(number);
    return value.reader ? schedule_.readers[*value.reader].header().type : value.type();
  }

  /// The type of the operands that must have the same one, promoted as in NumPy.
  npy::ScalarType shared_type(const WrittenStep& step, const RunOp& command,
                              std::optional<std::size_t> old) {
    std::vector<npy::ScalarType> types;
    if (old) types.push_back(type_of(*old));
    std::optional<DType> numbers;
    for (int i = 0; i < std::ssize(step.inputs); ++i) {
      if (!own_dtypes(*step.op, i, command.options).empty()) continue;
      if (const auto* const number = std::get_if<Number>(&step.inputs[i])) {
        const bool is_whole = std::holds_alternative<std::int64_t>(number->value());
        numbers = is_whole ? numbers.value_or(DType::int64) : DType::float64;
      } else {
        types.push_back(type_of(find(std::get<Word>(step.inputs[i]))));
      }
    }
    // A number counts only if it is of a higher kind than every variable.
    const auto holds_numbers = [&](npy::ScalarType type) {
      return type.is_floating() || (numbers == DType::int64 && type.kind != npy::Kind::boolean);
    };
    if (numbers && std::ranges::none_of(types, holds_numbers))
      types.push_back(npy::scalar_type_of(*numbers));
    return promote_inputs(command, types);
  }

  /// Gives a step's results the types that its own command would write.
  void type_results(const WrittenStep& step, const RunOp& command, npy::ScalarType shared,
                    const std::vector<std::size_t>& inputs, const Action& action) {
    NumberTypes types;
    if (is_widened(*step.op, shared)) types.stands_for = shared;
    std::vector<Argument> arguments;
    arguments.reserve(inputs.size());
    for (const std::size_t input : inputs)
      arguments.push_back({"", slot(input).dtype, slot(input).shape});
    script_.at_line(step.line, [&] {
      for (int i = 0; const std::size_t output : action.outputs)
        give_type(output, type_to_write(command, types, arguments, i++, slot(output).dtype));
    });
    if (slot(action.outputs[0]).stands_for != shared) return;
    for (const auto& input : step.inputs) {
      const auto* const number = std::get_if<Number>(&input);
      if (number == nullptr) continue;
      const std::array value{static_cast<double>(std::get<std::int64_t>(number->value()))};
      if (std::array<std::byte, 8> bytes{}; npy::store_integers(value, shared, bytes.data()))
        continue;
      script_.refuse(step.line, fmt::format("{} cannot hold the number {}", to_string(shared),
                                            to_string(*number)));
    }
  }

  /// An input of a fixed dtype, such as pivots, may come from a file of integers of any width.
  std::size_t with_own_dtype(std::size_t input, std::optional<DType> fixed) {
    Slot& file = slot(input);
    if (!fixed || !file.reader || file.dtype == *fixed || is_floating(file.dtype)) return input;
    return add_slot(
        {file.name, next_outside_id(), file.line, *fixed, file.shape, std::nullopt, file.reader});
  }

  std::size_t add_constant(const Number& number, DType dtype, int line) {
    Context host({.threads = 1});
    const Tensor value(host, dtype, Shape{});
    script_.at_line(line, [&] { fill(host, value, number); });
    return add_slot(
        {"a number", next_outside_id(), line, dtype, {}, std::nullopt, std::nullopt, value});
  }

  std::size_t converted(std::size_t input, DType dtype, int line) {
    if (slot(input).dtype == dtype) return input;
    Options options = default_options(cast_op());
    set_option(cast_op(), options, cast_op().options[0].name, name_of(dtype));
    const CallPrototype cast{.op = &cast_op(),
                             .integers = {std::get<std::int64_t>(options.values[0])}};
    return add_action(line, cast, {input}, {slot(input).name}).outputs[0];
  }

  void check_counts(const WrittenStep& step) const {
    const Op& op = *step.op;
    const auto check = [&](std::string_view kind, std::span<const OperandSpec> specs,
                           std::size_t least, std::size_t given) {
      if (given >= least && given <= specs.size()) return;
      std::vector<std::string_view> names;
      for (const OperandSpec& spec : specs) names.push_back(spec.name);
      script_.refuse(step.line, fmt::format("the {} of {} are {}, but this step has {}", kind,
                                            op.name, fmt::join(names, ", "), given));
    };
    check("inputs", op.inputs, static_cast<std::size_t>(required_inputs(op)), step.inputs.size());
    check("outputs", op.outputs, op.outputs.size(), step.outputs.size());
    std::set<std::string> written;
    if (step.status) written.insert(step.status->text);
    for (const auto& [name, line] : step.outputs) {
      if (!written.insert(name).second)
        script_.refuse(line, fmt::format("this step writes '{}' twice", name));
    }
  }

  [[nodiscard]] std::size_t old_values_for(const WrittenStep& step) const {
    const auto& [name, line] = step.outputs[0];
    if (!names_.contains(name)) {
      script_.refuse(
          line, fmt::format("beta is not 0, but '{}' has no old values for it to scale", name));
    }
    return names_.at(name);
  }

  void add_step(const WrittenStep& step) {
    check_counts(step);
    const CallPrototype call{.op = step.op, .named = step.options};
    RunOp command;
    command.op = step.op;
    Options& options = command.options;
    script_.at_line(step.line, [&] { options = call.options(); });
    std::optional<std::size_t> old;
    if (accumulates(*step.op, options)) old = old_values_for(step);
    const npy::ScalarType promoted = shared_type(step, command, old);
    const DType shared = dtype_for(*step.op, promoted);
    std::vector<std::size_t> inputs;
    for (int i = 0; i < std::ssize(step.inputs); ++i) {
      const auto* const name = std::get_if<Word>(&step.inputs[i]);
      if (name == nullptr) {
        inputs.push_back(add_constant(std::get<Number>(step.inputs[i]), shared, step.line));
      } else {
        const bool keeps_own = !own_dtypes(*step.op, i, options).empty();
        inputs.push_back(keeps_own ? with_own_dtype(find(*name), step.op->inputs[i].dtype)
                                   : converted(find(*name), shared, step.line));
      }
    }
    if (old) old = converted(*old, shared, step.line);
    std::vector<std::string> names;
    names.reserve(step.outputs.size());
    for (const Word& output : step.outputs) names.push_back(output.text);
    const Action& action = add_action(step.line, call, inputs, names, old);
    type_results(step, command, promoted, inputs, action);
    for (std::size_t i = 0; i < names.size(); ++i) names_[names[i]] = action.outputs[i];
    if (step.status) names_[slot(*action.status).name = step.status->text] = *action.status;
  }

  /// A file can be read under any distribution, so it is read under the one that its first use
  /// wants. Something must be split first, or every rank would do all the work.
  void split_an_unread_input(WholeCall& call, const std::vector<std::size_t>& inputs) {
    if (!std::ranges::all_of(call.inputs, &Distribution::is_replicated)) return;
    std::tuple<std::int64_t, bool, bool, std::int64_t> best;
    for (const SplitAxis& axis : split_axes(call.op, call.arguments, call.options)) {
      for (int i = 0; i < std::ssize(inputs); ++i) {
        if (!axis.inputs[i] || slot(inputs[i]).distribution) continue;
        // Enough to go round, then no sum across ranks, then a batch axis, then the larger input.
        const std::tuple rank{std::min<std::int64_t>(axis.extent, ranks_), !axis.is_reduced,
                              axis.batch_axis.has_value(), call.arguments[i].shape.count()};
        if (rank <= best) continue;
        best = rank;
        std::ranges::fill(call.inputs, Distribution::replicated());
        call.inputs[i] = Distribution::balanced(*axis.inputs[i], axis.extent, ranks_);
      }
    }
  }

  void use(std::size_t number, const Distribution& if_unread, Action& action) {
    if (!slot(number).distribution) {
      slot(number).distribution = if_unread;
      action.loads.push_back(number);
    }
    uses_[number].push_back(schedule_.actions.size());
  }

  const Action& add_action(int line, const CallPrototype& prototype,
                           const std::vector<std::size_t>& inputs,
                           const std::vector<std::string>& names,
                           std::optional<std::size_t> old = {}) {
    Action action{.line = line, .call = prototype, .overwrites = old};
    action.call.node = static_cast<int>(schedule_.actions.size());
    const Op& op = *prototype.op;
    const Options options = prototype.options();
    // Copies, since the arguments only point at them.
    std::vector<std::string> input_names;
    input_names.reserve(inputs.size());
    WholeCall call{op, {}, options, {}, {}, ranks_};
    for (const std::size_t input : inputs) {
      call.arguments.push_back(
          {input_names.emplace_back(slot(input).name), slot(input).dtype, slot(input).shape});
      call.inputs.push_back(slot(input).distribution.value_or(Distribution::replicated()));
      action.call.inputs.push_back(slot(input).id);
      slot(input).is_input_of_a_step = true;
    }
    Geometry geometry;
    Placement placement;
    script_.at_line(line, [&] {
      geometry = describe(op, call.arguments, options);
      // Results may have too many axes or elements.
      for (int i = 0; i < std::ssize(names); ++i)
        static_cast<void>(geometry.output_shape(i).count());
      split_an_unread_input(call, inputs);
      placement = place(call);
    });
    for (int i = 0; i < std::ssize(inputs); ++i) {
      use(inputs[i], placement.input(i), action);
      call.inputs[i] = *slot(inputs[i]).distribution;
    }
    if (old) {
      check_old_values(line, *old, inputs, geometry);
      use(*old, placement.output(0), action);
    }
    const auto add_result = [&](const std::string& name, int number, DType dtype,
                                const Shape& shape, const Distribution& distribution) {
      const std::size_t result =
          add_slot({name, {action.call.node, number}, line, dtype, shape, distribution});
      use(result, distribution, action);
      return result;
    };
    for (int i = 0; i < std::ssize(names); ++i) {
      call.outputs.push_back(old ? *slot(*old).distribution : placement.output(i));
      action.outputs.push_back(add_result(names[i], i, geometry.output_dtypes[i],
                                          geometry.output_shape(i), call.outputs.back()));
    }
    if (op.reports_status) {
      action.status = add_result("", static_cast<int>(names.size()), DType::int32, geometry.batch,
                                 status_distribution(call));
    }
    return schedule_.actions.emplace_back(std::move(action));
  }

  void check_old_values(int line, std::size_t old, const std::vector<std::size_t>& inputs,
                        const Geometry& geometry) {
    const Slot& values = slot(old);
    if (std::ranges::count(inputs, old) > 0) {
      script_.refuse(line,
                     fmt::format("'{}' cannot be both a factor and what is added to", values.name));
    }
    if (values.shape != geometry.output_shape(0)) {
      script_.refuse(
          line,
          fmt::format("'{}' has shape {}, but the result that is added to it has shape {}",
                      values.name, to_string(values.shape), to_string(geometry.output_shape(0))));
    }
  }

  void add_output(const FileEntry& output) {
    const std::size_t number = find(output.variable);
    slot(number).saved_as.push_back(schedule_.results.size());
    schedule_.results.push_back(number);
    if (slot(number).distribution) return;
    Action copy{.line = output.variable.line};
    const Shape& shape = slot(number).shape;
    use(number,
        shape.rank() > 0 ? Distribution::balanced(0, shape[0], ranks_) : Distribution::replicated(),
        copy);
    schedule_.actions.push_back(std::move(copy));
  }

  /// A value is saved as soon as it exists, and freed after its last use.
  void plan_lifetimes() {
    for (std::size_t number = 0; number < uses_.size(); ++number) {
      if (uses_[number].empty()) continue;
      if (!slot(number).saved_as.empty())
        schedule_.actions[uses_[number].front()].saves.push_back(number);
      schedule_.actions[uses_[number].back()].frees.push_back(number);
    }
  }

  const Script& script_;
  int ranks_;
  Schedule schedule_;
  std::map<std::string, std::size_t> names_;
  /// For each slot, the actions that make or read it.
  std::vector<std::vector<std::size_t>> uses_;
};

}  // namespace

std::int64_t Slot::share_bytes() const {
  Shape share = shape;
  if (!distribution->is_replicated()) {
    std::int64_t& extent = share[distribution->axis()] = 0;
    for (int rank = 0; rank < distribution->ranks(); ++rank)
      extent = std::max(extent, distribution->count(rank));
  }
  return share.count() * static_cast<std::int64_t>(size_of(dtype));
}

Schedule plan_schedule(const Script& script, int ranks) { return Planner(script, ranks).plan(); }

}  // namespace shoal::cli
