// The -inl.hpp files of this folder are written once for two kinds of number: a SIMD register with
// a problem in each lane (solvers/cpu/lane_numbers-inl.hpp), and a GPU thread's scalar
// (solvers/cuda/thread_numbers.cuh). They are included after one of those, and share their loops
// among a team (src/team.hpp).
//
// Lanes never branch apart. One with nothing to do takes a step that changes at most the sign of a
// zero. So nothing here looks at that sign, and results leave with zeros made positive.

namespace SHOAL_NUMBERS_NAMESPACE {

/// A matrix of numbers, with strides in reals.
template <class T>
struct Grid {
  Real<T>* data;
  int rows;
  int cols;
  Index row_stride;
  Index col_stride;

  [[nodiscard]] SHOAL_STEP Real<T>* at(int row, int col) const {
    return data + row * row_stride + col * col_stride;
  }
  [[nodiscard]] SHOAL_STEP Number<T> get(int row, int col = 0) const {
    return load_number<T>(at(row, col));
  }
  SHOAL_STEP void set(int row, int col, Number<T> value) const {
    store_number(value, at(row, col));
  }
  /// The part below and to the right of an entry, that entry included.
  [[nodiscard]] SHOAL_STEP Grid from(int row, int col) const {
    return {at(row, col), rows - row, cols - col, row_stride, col_stride};
  }
  [[nodiscard]] SHOAL_STEP Grid transposed() const {
    return {data, cols, rows, col_stride, row_stride};
  }
};

template <class T>
SHOAL_STEP Grid<T> grid_in(const spectral::Work<T>& work, Real<T>* data, int rows, int cols) {
  constexpr Index kStep = Index{kLanes<T>} * kParts<T>;
  return {data, rows, cols, kStep, kStep * work.pitch(rows)};
}

template <class T>
SHOAL_STEP Number<T> zero() {
  return from_real<T>(splat<T>(0));
}

/// The larger of |re| and |im|.
template <class T>
SHOAL_STEP Vec<T> size_of_parts(Number<T> value) {
  if constexpr (kIsComplex<T>) {
    return larger(absolute(real_part(value)), absolute(imaginary_part(value)));
  } else {
    return absolute(real_part(value));
  }
}

/// |value|^2 + sum.
template <class T>
SHOAL_STEP Vec<T> add_square(Number<T> value, Vec<T> sum) {
  if constexpr (kIsComplex<T>) sum = fused(imaginary_part(value), imaginary_part(value), sum);
  return fused(real_part(value), real_part(value), sum);
}

/// A power of two that takes a finite size to about 1. It and its reciprocal are normal.
template <class T>
SHOAL_STEP Vec<T> scale_for(Vec<T> size) {
  return unit_scale<T>(larger(size, splat<T>(2 * std::numeric_limits<Real<T>>::min())));
}

/// value * factor, with a zero made positive.
template <class T>
SHOAL_STEP Number<T> settled(Number<T> value, Vec<T> factor) {
  return plus(scale(value, factor), zero<T>());
}

}  // namespace SHOAL_NUMBERS_NAMESPACE
