#include "solvers/cpu/careful_factor.hpp"

#include "solvers/factor_steps.hpp"
#include "src/cpu/blas.hpp"

namespace shoal::cpu {
namespace {

template <class T>
using Steps = cuda::FactorSteps<cuda::OnDevice<T>, Solo>;

/// Returns false if LAPACK has nothing to offer.
template <class T>
bool work_with_lapack(const Recipe& recipe, const Steps<T>& steps) {
  const auto n = static_cast<int>(steps.matrix().rows);
  if (n <= kMaxOwnFactor || recipe.solves()) return false;
  T* const a = reinterpret_cast<T*>(steps.matrix().data);
  if (!recipe.is_hermitian()) {
    Blas<T>::getrf(n, a, n, steps.pivots());
    T* const identity = reinterpret_cast<T*>(steps.sides().data);
    if (recipe.inverts()) Blas<T>::getrs(n, n, a, n, steps.pivots(), identity, n);
  } else if (!Blas<T>::potrf(n, a, n)) {
    steps.note_indefinite();
  } else if (recipe.inverts()) {
    Blas<T>::potri(n, a, n);
  }
  return true;
}

}  // namespace

template <class T>
CarefulFactor<T>::CarefulFactor(const Recipe& recipe, Index n, Index most_sides, Arena& arena)
    : recipe_(recipe),
      slot_(arena.take<std::byte>(
          Steps<T>(recipe, nullptr, static_cast<int>(n), static_cast<int>(most_sides)).bytes())) {}

template <class T>
Status::Code CarefulFactor<T>::run(const FactorOperands<T>& operands) const {
  using Value = cuda::OnDevice<T>;
  const auto& [a, given_pivots, b, x, pivots, real] = operands;
  const FactorOperands<Value> plain{a.over(reinterpret_cast<const Value*>(a.data)),
                                    given_pivots,
                                    b.over(reinterpret_cast<const Value*>(b.data)),
                                    x.over(reinterpret_cast<Value*>(x.data)),
                                    pivots,
                                    real};
  const Steps<T> steps(recipe_, slot_, static_cast<int>(a.rows), static_cast<int>(b.cols));
  for (bool first = true; steps.load(plain); first = false) {
    if (!first || !work_with_lapack<T>(recipe_, steps)) {
      steps.work();
      break;
    }
    if (!steps.library_overflowed()) break;
  }
  return steps.store(plain);
}

template <class T>
CarefulWorker<T>::CarefulWorker(Piece& piece, Arena& arena)
    : piece_(piece),
      operands_(factor_operands<T>(piece, recipe_of(piece.call()).task)),
      careful_(recipe_of(piece.call()), operands_.a.rows, 0, arena) {
  operands_.b.cols = 0;  // The right-hand sides have no elements.
  if (recipe_of(piece.call()).solves()) operands_.x.cols = 0;
}

template <class T>
void CarefulWorker<T>::run() {
  for (Index i = 0; i < piece_.count(); ++i) piece_.report(i, careful_.run(operands_.from(i)));
}

#define SHOAL_INSTANTIATE(T)       \
  template class CarefulFactor<T>; \
  template class CarefulWorker<T>;
SHOAL_FOR_EACH_FLOATING_TYPE(SHOAL_INSTANTIATE)
#undef SHOAL_INSTANTIATE

}  // namespace shoal::cpu
