#pragma once

// Tensors under names, for programs that decide at run time what to compute.

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "shoal/error.hpp"
#include "shoal/tensor.hpp"

namespace shoal {

/// A name, or one output of a node. By custom, inputs from outside are nodes below zero.
class VariableId {
 public:
  VariableId(std::string name) : name_(std::move(name)) {}
  VariableId(const char* name);
  VariableId(int node, int output = 0) : node_(node), output_(output) {}

  friend std::strong_ordering operator<=>(const VariableId&, const VariableId&) = default;
  /// "'x'" or "(2, 1)".
  friend std::string to_string(const VariableId& id);

 private:
  std::optional<std::string> name_;
  int node_ = 0;
  int output_ = 0;
};

/// A place for a Tensor or a Sharded. It owns the memory if that value does.
template <class Value>
class BasicVariable {
 public:
  explicit BasicVariable(VariableId id) : id_(std::move(id)) {}
  BasicVariable(const BasicVariable&) = delete;
  BasicVariable& operator=(const BasicVariable&) = delete;

  [[nodiscard]] const VariableId& id() const { return id_; }
  [[nodiscard]] bool has_value() const { return value_.has_value(); }

  /// Throws if there is none.
  [[nodiscard]] const Value& value() const {
    if (!value_) throw InvalidArgument("shoal::Variable: " + to_string(id_) + " has no value");
    return *value_;
  }

  void set(Value value) { value_ = std::move(value); }
  /// Lets go of the value.
  void clear() { value_.reset(); }

 private:
  VariableId id_;
  std::optional<Value> value_;
};

/// A variable stays at its address for as long as the space exists, whatever is put in it.
template <class Value>
class BasicVariableSpace {
 public:
  using Variable = BasicVariable<Value>;

  [[nodiscard]] bool has(const VariableId& id) const { return variables_.contains(id); }

  /// The variable, which is made without a value if there is none.
  Variable& ensure(const VariableId& id) { return variables_.try_emplace(id, id).first->second; }

  Variable& put(const VariableId& id, Value value) {
    Variable& variable = ensure(id);
    variable.set(std::move(value));
    return variable;
  }

  /// Throws if there is none.
  [[nodiscard]] Variable& get(const VariableId& id) {
    if (!has(id))
      throw InvalidArgument("shoal::VariableSpace: there is no variable " + to_string(id));
    return ensure(id);
  }

 private:
  std::map<VariableId, Variable> variables_;
};

using Variable = BasicVariable<Tensor>;
using VariableSpace = BasicVariableSpace<Tensor>;

}  // namespace shoal
