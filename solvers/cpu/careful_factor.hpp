#pragma once

#include <cstddef>

#include "shoal/status.hpp"
#include "solvers/cpu/own_size.hpp"
#include "solvers/recipe.hpp"
#include "src/arena.hpp"
#include "src/cpu/batch.hpp"
#include "src/cpu/runs.hpp"

namespace shoal::cpu {

template <class T>
FactorOperands<T> factor_operands(const Piece& piece, Task task) {
  return FactorOperands<T>::of(task, [&]<class U>(Stack<U>& operand, int position) {
    operand = piece.operand<U>(position);
  });
}

/// Of the first input.
constexpr Elements elements_read(const Recipe& recipe) {
  if (!recipe.is_hermitian()) return Elements::all;
  return recipe.transposed ? Elements::upper : Elements::lower;
}

/// Takes a matrix that a fast kernel would not vouch for through FactorSteps, in any strides.
template <class T>
class CarefulFactor {
 public:
  CarefulFactor(const Recipe& recipe, Index n, Index most_sides, Arena& arena);

  [[nodiscard]] Status::Code run(const FactorOperands<T>& operands) const;

 private:
  Recipe recipe_;
  std::byte* slot_;
};

/// For problems that leave a fast kernel nothing to do, but still have statuses or results.
template <class T>
class CarefulWorker {
 public:
  CarefulWorker(Piece& piece, Arena& arena);
  void run();

 private:
  Piece& piece_;
  FactorOperands<T> operands_;
  CarefulFactor<T> careful_;
};

}  // namespace shoal::cpu
