#include "cli/script/schedule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "cli/number_types.hpp"
#include "distributed/holding.hpp"
#include "distributed/placement.hpp"
#include "shoal/elementwise.hpp"
#include "shoal/op_call.hpp"

namespace shoal::cli {
namespace {

class Planner {
 public:
  Planner(const Script& script, int ranks) : script_(script), ranks_(ranks) {}

  Schedule plan() {
    for (const FileEntry& input : script_.inputs) open(input);
    for (const WrittenStep& step : script_.steps) add_step(step);
    for (const FileEntry& output : script_.outputs) add_output(output);
    for (std::size_t number = 0; number < last_uses_.size(); ++number) {
      if (const auto last = last_uses_[number]) schedule_.actions[*last].frees.push_back(number);
    }
    return std::move(schedule_);
  }

 private:
  Value& value(std::size_t number) { return schedule_.values[number]; }

  std::size_t add_value(Value added) {
    schedule_.values.push_back(std::move(added));
    last_uses_.emplace_back();
    return schedule_.values.size() - 1;
  }

  void open(const FileEntry& input) {
    const auto& [name, line] = input.variable;
    script_.at_line(line, [&] { schedule_.readers.emplace_back(input.path); });
    const npy::Header& header = schedule_.readers.back().header();
    const DType dtype = smallest_for(header.type, kAllDTypes).value();
    names_[name] = add_value({name, line, dtype, header.shape, header.fortran_order, std::nullopt,
                              schedule_.readers.size() - 1});
    give_type(names_[name], header.type);
  }

  void give_type(std::size_t number, npy::ScalarType type) {
    if (!type.is_floating() && type != value(number).type()) value(number).stands_for = type;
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
    const Value& own = value(number);
    return own.reader ? schedule_.readers[*own.reader].header().type : own.type();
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
                    const Action& action) {
    const NumberTypes types = types_for(*step.op, shared);
    if (types.is_exact_product) return make_exact(step, action, shared);
    const std::vector<Argument> arguments = schedule_.arguments_of(action);
    script_.at_line(step.line, [&] {
      for (int i = 0; i < std::ssize(step.outputs); ++i) {
        const std::size_t output = action.results[i];
        give_type(output, type_to_write(command, types, arguments, i, value(output).dtype));
        value(output).may_exceed_type = value(output).stands_for.has_value();
      }
    });
    if (value(action.results[0]).stands_for != shared) return;
    for (const auto& input : step.inputs) {
      const auto* const number = std::get_if<Number>(&input);
      if (number == nullptr) continue;
      const std::array whole{static_cast<double>(std::get<std::int64_t>(number->value()))};
      if (std::array<std::byte, 8> bytes{}; npy::store_integers(whole, shared, bytes.data()))
        continue;
      script_.refuse(step.line, fmt::format("{} cannot hold the number {}", to_string(shared),
                                            to_string(*number)));
    }
  }

  /// Integers are multiplied as float64, and must come through unchanged, as in the command.
  void make_exact(const WrittenStep& step, const Action& product, npy::ScalarType type) {
    const int line = step.line;
    const std::size_t result = product.results[0];
    const std::string subject = fmt::format("the product '{}'", value(result).name);
    if (type.kind != npy::Kind::boolean) {
      const bool is_signed = type.kind == npy::Kind::signed_integer;
      const double end = std::ldexp(1.0, 8 * type.bytes - (is_signed ? 1 : 0));
      value(result).bounds = {
          is_signed ? -end : 0, end,
          fmt::format("{} overflows {}; cast a factor to float64", subject, to_string(type))};
    }
    const Shape left = value(product.inputs[0]).shape;
    if (may_be_inexact(type, std::max(left.back(), left[left.rank() - 2]))) {
      std::vector<std::size_t> magnitudes;
      for (const std::size_t factor : product.inputs) {
        const std::size_t negated = with_number(BinaryOp::multiply, factor, -1, line);
        magnitudes.push_back(add_binary(BinaryOp::maximum, factor, negated, line));
      }
      value(add_action({line, product.op, product.options, magnitudes}).results[0]).bounds = {
          0, 0x1p53,
          subject +
              " has sums that reach 2^53, past which shoal cannot keep integers exact; cast a "
              "factor to float64 to accept a rounded result"};
    }
    const std::size_t whole = add_cast(result, smallest_for(type, kAllDTypes).value(), line);
    give_type(whole, type);
    names_[step.outputs[0].text] = whole;
  }

  /// A variable as a step reads it: in the range of the type that it stands for.
  std::size_t read(const Word& name) {
    std::size_t number = find(name);
    if (!std::exchange(value(number).may_exceed_type, false)) return number;
    const npy::ScalarType type = value(number).type();
    const int line = value(number).line;
    if (type.bytes == 8) {
      value(number).bounds = {
          0, HUGE_VAL,
          fmt::format("'{}' is uint64 and reaches 2^63, which is too large for the input of a step",
                      name.text)};
      return number;
    }
    const std::int64_t range = std::int64_t{1} << (8 * type.bytes);
    const bool is_signed = type.kind == npy::Kind::signed_integer;
    if (is_signed) number = with_number(BinaryOp::add, number, range / 2, line);
    number = with_number(BinaryOp::bitwise_and, number, range - 1, line);
    if (is_signed) number = with_number(BinaryOp::subtract, number, range / 2, line);
    value(number).name = name.text;
    give_type(number, type);
    return names_[name.text] = number;
  }

  /// An input of a fixed dtype, such as pivots, may come from a file of integers of any width.
  std::size_t with_own_dtype(std::size_t input, std::optional<DType> fixed) {
    const Value& file = value(input);
    if (!fixed || !file.reader || file.dtype == *fixed || is_floating(file.dtype)) return input;
    return add_value(
        {file.name, file.line, *fixed, file.shape, file.fortran_order, std::nullopt, file.reader});
  }

  std::size_t add_constant(const Number& number, DType dtype, int line) {
    Context host({.threads = 1});
    const Tensor tensor(host, dtype, Shape{});
    script_.at_line(line, [&] { fill(host, tensor, number); });
    return add_value(
        {.name = "a number", .line = line, .dtype = dtype, .shape = {}, .constant = tensor});
  }

  std::size_t add_binary(BinaryOp op, std::size_t a, std::size_t b, int line) {
    return add_action({line, &binary_op(op), default_options(binary_op(op)), {a, b}}).results[0];
  }

  std::size_t with_number(BinaryOp op, std::size_t input, std::int64_t number, int line) {
    return add_binary(op, input, add_constant(number, value(input).dtype, line), line);
  }

  std::size_t add_cast(std::size_t input, DType dtype, int line) {
    const std::size_t result =
        add_action({line, &cast_op(), conversion_options(dtype), {input}}).results[0];
    value(result).name = value(input).name;
    return result;
  }

  std::size_t converted(std::size_t input, DType dtype, int line) {
    return value(input).dtype == dtype ? input : add_cast(input, dtype, line);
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

  std::size_t old_values_for(const WrittenStep& step) {
    const auto& [name, line] = step.outputs[0];
    if (!names_.contains(name)) {
      script_.refuse(
          line, fmt::format("beta is not 0, but '{}' has no old values for it to scale", name));
    }
    return read(step.outputs[0]);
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
        inputs.push_back(keeps_own ? with_own_dtype(read(*name), step.op->inputs[i].dtype)
                                   : converted(read(*name), shared, step.line));
      }
    }
    if (old) old = converted(*old, shared, step.line);
    const Action action = add_action({step.line, step.op, options, inputs, old});
    std::vector<Word> names = step.outputs;
    if (step.status) names.push_back(*step.status);
    for (std::size_t i = 0; i < names.size(); ++i) {
      names_[value(action.results[i]).name = names[i].text] = action.results[i];
    }
    type_results(step, command, promoted, action);
  }

  /// A file can be read under any distribution, so it is read under the one that its first use
  /// wants. Something must be split first, or every rank would do all the work.
  void split_an_unread_input(WholeCall& call, const std::vector<std::size_t>& inputs) {
    if (!std::ranges::all_of(call.inputs, &Distribution::is_replicated)) return;
    std::tuple<std::int64_t, bool, bool, std::int64_t> best;
    for (const SplitAxis& axis : split_axes(call.op, call.arguments, call.options)) {
      for (int i = 0; i < std::ssize(inputs); ++i) {
        if (!axis.inputs[i] || value(inputs[i]).distribution) continue;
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
    if (!value(number).distribution) {
      value(number).distribution = if_unread;
      action.loads.push_back(number);
    }
    last_uses_[number] = schedule_.actions.size();
  }

  /// Completes an action that has its call, and gives it results that have no names yet.
  Action add_action(Action action) {
    const Op& op = *action.op;
    const std::vector<std::size_t>& inputs = action.inputs;
    const std::optional<std::size_t> old = action.overwrites;
    Geometry geometry;
    const std::vector<Argument> arguments = schedule_.arguments_of(action);
    script_.at_line(action.line, [&] {
      geometry = describe(op, arguments, action.options);
      // Results may have too many axes or elements.
      for (int i = 0; i < std::ssize(op.outputs); ++i)
        static_cast<void>(geometry.output_shape(i).count());
    });
    WholeCall call{op, arguments, action.options, {}, {}, ranks_, geometry};
    std::vector<npy::Header> headers;
    for (const std::size_t input : inputs) {
      call.inputs.push_back(value(input).distribution.value_or(Distribution::replicated()));
      headers.push_back(value(input).header());
    }
    Placement placement;
    script_.at_line(action.line, [&] {
      split_an_unread_input(call, inputs);
      placement = place(call);
    });
    for (int i = 0; i < std::ssize(inputs); ++i) {
      use(inputs[i], placement.input(i), action);
      call.inputs[i] = *value(inputs[i]).distribution;
    }
    if (old) {
      check_old_values(action.line, *old, inputs, geometry);
      use(*old, placement.output(0), action);
    }
    std::vector<Value> results;
    for (int i = 0; i < std::ssize(op.outputs); ++i) {
      call.outputs.push_back(old ? *value(*old).distribution : placement.output(i));
      results.push_back({"", action.line, geometry.output_dtypes[i], geometry.output_shape(i),
                         keeps_fortran_order(op, geometry, i, headers), call.outputs.back()});
    }
    if (op.reports_status) {
      results.push_back(
          {"", action.line, DType::int32, geometry.batch, false, status_distribution(call)});
    }
    // Only now, since the call's arguments point at the names of the values.
    for (Value& result : results) {
      action.results.push_back(add_value(std::move(result)));
      last_uses_.back() = schedule_.actions.size();
    }
    return schedule_.actions.emplace_back(std::move(action));
  }

  void check_old_values(int line, std::size_t old, const std::vector<std::size_t>& inputs,
                        const Geometry& geometry) {
    const Value& old_values = value(old);
    if (std::ranges::count(inputs, old) > 0) {
      script_.refuse(
          line, fmt::format("'{}' cannot be both a factor and what is added to", old_values.name));
    }
    if (old_values.shape != geometry.output_shape(0)) {
      script_.refuse(
          line, fmt::format("'{}' has shape {}, but the result that is added to it has shape {}",
                            old_values.name, to_string(old_values.shape),
                            to_string(geometry.output_shape(0))));
    }
  }

  void add_output(const FileEntry& output) {
    std::size_t number = find(output.variable);
    if (value(number).reader) {  // Only results are saved, so a file is copied to one.
      const npy::ScalarType type = value(number).type();
      number = add_cast(number, value(number).dtype, output.variable.line);
      give_type(number, type);
    }
    value(number).saved_as.push_back(schedule_.outputs.size());
    schedule_.outputs.push_back(number);
  }

  const Script& script_;
  int ranks_;
  Schedule schedule_;
  std::map<std::string, std::size_t> names_;
  /// For each value, the last action that makes or reads it.
  std::vector<std::optional<std::size_t>> last_uses_;
};

}  // namespace

Box Value::part(int rank) const { return part_of(shape, distribution.value(), rank); }

std::vector<Argument> Schedule::arguments_of(const Action& action) const {
  std::vector<Argument> arguments;
  arguments.reserve(action.inputs.size());
  for (const std::size_t input : action.inputs)
    arguments.push_back({values[input].name, values[input].dtype, values[input].shape});
  return arguments;
}

Schedule plan_schedule(const Script& script, int ranks) { return Planner(script, ranks).plan(); }

}  // namespace shoal::cli
