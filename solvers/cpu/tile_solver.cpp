// TileSolver's code, compiled once for all ops.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solvers/cpu/tile_solver.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "solvers/cpu/rebalance-inl.hpp"
#include "solvers/cpu/screen-inl.hpp"
#include "solvers/cpu/tile_solver-inl.hpp"
#include "src/cpu/blas.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

template <class T>
Verdict TileSolver<T>::invert(const Stack<const T>& a, Prefetch& prefetch) {
  load(a);
  if (uses_lapack()) {
    factor_with_lapack(n_);
    Blas<T>::getri(n_, elements(a_), leading_dimension(), steps_, lapack_work_, n_ * kLapackBlock);
    convert_tile(a_, n_, false);
    // The form in which the panels leave an inverse, for pivots of 1 on the diagonal.
    std::iota(panels_.pivot_rows(), panels_.pivot_rows() + n_, 0);
    for (int block = 0; block < a_.blocks; ++block) {
      Pack<T>::all(-1).store(panels_.factors().at(block, 0));
    }
  } else {
    panels_.invert(a_, prefetch);
  }
  return screen_inverse();
}

template <class T>
void TileSolver<T>::store_inverse(const Stack<T> x) const {
  const Tile<T> a = a_;
  const int* const steps = steps_;
  const R* const scales = row_scales_;
  for (int block = 0; block < a.blocks; ++block) {
    Lines<R> lines;
    for (int lane = 0; lane < kWidth; ++lane) {
      lines[lane] = reals(&x(steps[std::min(block * kWidth + lane, a.rows - 1)], 0));
    }
    const Pack<T> factors = negate(panels_.factors().get(block, 0));
    write_across<R>(lines, x.cols * kParts<T>, [&](Index i) SHOAL_INLINE_LAMBDA {
      const Index col = i >> (kParts<T> - 1);
      const Pack<T> values = mul(a.get(block, steps[col]), factors);
      const auto part = kIsComplex<T> && (i & 1) != 0 ? values.part.back() : values.part[0];
      return hn::Mul(part, splat<T>(scales[col]));
    });
  }
}

template <class T>
Verdict TileSolver<T>::solve(const Stack<const T>& a, const Stack<const T>& b, Prefetch& prefetch) {
  x_ = x_.rows_from(0, static_cast<int>(b.cols));
  if (uses_lapack()) return solve_with_lapack(a, b);
  is_wild_ = false;
  lu_.load(a, b, row_scales_, true, prefetch);
  if (has_unlike_rows(a_, row_scales_)) {
    load(a);  // For its better scales.
    lu_.load(a, b, row_scales_, false, prefetch);
  }
  lu_.factor(false, prefetch);
  lu_.back_substitute(x_, prefetch);
  for (int block = 0; block < a_.blocks; ++block) {
    LaneValues<T>{panels_.pivot_sizes()}.set(block, magnitude(lu_.diagonal().get(block, 0)));
  }
  return screen_solution(lu_.weights(), lu_.side_sizes(), b);
}

template <class T>
Verdict TileSolver<T>::solve_with_lapack(const Stack<const T>& a, const Stack<const T>& b) {
  const int cols = x_.rows;
  load(a);
  const Tile<T> sides = a_.from_column(n_);
  load_tile<T>(b, sides, nullptr);
  scale_tile(sides, cols, row_scales_, side_sizes_);
  factor_with_lapack(n_ + cols);
  Blas<T>::getrs(n_, cols, elements(a_), leading_dimension(), steps_, elements(sides),
                 leading_dimension());
  load_tile<T>({elements(sides), cols, n_, 0, leading_dimension(), 1}, x_, nullptr);
  return screen_solution(weights_, side_sizes_, b);
}

template <class T>
void TileSolver<T>::store_solution(const Stack<T>& x) const {
  store_tile(x_, x.transposed());
}

template <class T>
Status::Code TileSolver<T>::pivot_status() const {
  for (int k = 0; k < n_; ++k) {
    if (panels_.pivot_sizes()[k] == 0) return Status::singular;
    if (std::isfinite(panels_.pivot_sizes()[k])) continue;
    // A subnormal pivot has no reciprocal, and in a scaled matrix it is as good as zero.
    const bool follows_subnormal = k > 0 && !std::isnormal(panels_.pivot_sizes()[k - 1]);
    return follows_subnormal ? Status::singular : Status::non_finite;
  }
  return Status::ok;
}

template <class T>
void TileSolver<T>::load(const Stack<const T>& a) {
  is_wild_ = load_scaled(a, a_, row_scales_, weights_, row_weights_, column_scales_);
}

template <class T>
void TileSolver<T>::factor_with_lapack(int cols) {
  convert_tile(a_, cols, true);
  Blas<T>::getrf(n_, elements(a_), leading_dimension(), steps_);
  for (Index k = 0; k < n_; ++k) {
    const T pivot = elements(a_)[k * leading_dimension() + k];
    panels_.pivot_sizes()[k] = std::abs(std::real(pivot)) + std::abs(std::imag(pivot));
  }
}

template <class T>
Verdict TileSolver<T>::screen_inverse() {
  const Tile<T> a = a_;
  for (int k = 0; k < a.rows; ++k) {
    const int row = panels_.pivot_rows()[k];
    const R pivot = panels_.pivot_sizes()[k];
    steps_[row] = k;
    // LAPACK stops at a zero pivot. A pivot above its column's weight shows growth.
    row_weights_[row] = pivot > 0 ? std::max(pivot, weights_[k]) : kInfinity;
  }
  auto size = hn::Zero(Tag<T>());
  auto weighted_size = size;
  auto scales = size;
  for (int block = 0; block < a.blocks; ++block) {
    std::array<Vec<T>, 4> sums;
    sums.fill(hn::Zero(Tag<T>()));
    in_chunks<4>(0, a.rows, [&](int col, auto width) SHOAL_INLINE_LAMBDA {
      repeat(0, width, [&](int c) SHOAL_INLINE_LAMBDA {
        sums[c] = hn::Add(sums[c], magnitude(a.get(block, col + c)));
      });
    });
    const auto row_sums = hn::Mul(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])),
                                  magnitude(panels_.factors().get(block, 0)));
    size = hn::Add(size, row_sums);
    weighted_size = hn::MulAdd(row_sums, by_row(row_weights_, block), weighted_size);
    scales = hn::Add(scales, by_row(row_scales_, block));
  }
  weighted_size = total(weighted_size);
  if (is_wild_ || !all(hn::And(inverse_is_in_range<T>(total(size), total(scales)),
                               hn::IsFinite(weighted_size)))) {
    return Verdict::unusable;
  }
  return all(inverse_is_modest<T>(weighted_size)) ? Verdict::trusted : Verdict::doubtful;
}

template <class T>
Verdict TileSolver<T>::screen_solution(const R* weights, const R* side_sizes,
                                       const Stack<const T>& b) {
  bool trusted = true;
  bool in_range = true;
  for (int block = 0; block < a_.blocks; ++block) {
    const auto all_sound = [&](R noise) SHOAL_INLINE_LAMBDA {
      const auto sound = pivot_is_sound<T>(by_row(panels_.pivot_sizes(), block),
                                           by_row(weights, block), splat<T>(noise));
      return hn::AllFalse(Tag<T>(), hn::AndNot(sound, a_.real_rows(block)));
    };
    trusted &= all_sound(pivot_noise<T>(n_));
    in_range &= all_sound(0);
  }
  for (int block = 0; block < x_.blocks; ++block) {
    const auto holds = [&](Mask<T> mask) SHOAL_INLINE_LAMBDA {
      return hn::AllFalse(Tag<T>(), hn::AndNot(mask, x_.real_rows(block)));
    };
    auto weighted_size = hn::Zero(Tag<T>());
    for (int row = 0; row < n_; ++row) {
      weighted_size =
          hn::MulAdd(magnitude(x_.get(block, row)), splat<T>(weights[row]), weighted_size);
    }
    const Index first = Index{block} * kWidth;
    const Vec<T> sizes = hn::Load(Tag<T>(), side_sizes + first);
    // The size before scaling matters only for telling zeros from underflow.
    for (Index col = first; col < first + x_.rows_in(block); ++col) {
      for (Index row = 0; side_sizes[col] == 0 && row < n_; ++row) in_range &= b(row, col) == T{};
    }
    in_range &= holds(hn::And(hn::IsFinite(weighted_size), side_is_in_range<T>(sizes, sizes)));
    trusted &= holds(solution_is_modest<T>(weighted_size, sizes));
  }
  if (is_wild_ || !in_range) return Verdict::unusable;
  return trusted ? Verdict::trusted : Verdict::doubtful;
}

#define SHOAL_INSTANTIATE(T) template class TileSolver<T>;
SHOAL_FOR_EACH_FLOATING_TYPE(SHOAL_INSTANTIATE)
#undef SHOAL_INSTANTIATE

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
