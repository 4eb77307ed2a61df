// The implicit QR iteration, on a symmetric tridiagonal matrix or an upper bidiagonal one.

namespace SHOAL_NUMBERS_NAMESPACE {

/// Each lane sweeps over its own last unreduced block, with its own shift. A sweep covers the
/// blocks of all lanes, and outside its own a lane rotates by the identity.
template <class R>
class Iteration {
  using V = Vec<R>;

 public:
  /// As in LAPACK's steqr. Two or three are usual.
  static constexpr int kMostSweepsPerValue = 30;

  /// The entries are at most about `order` in size. `e` has a last entry of zero.
  SHOAL_STEP Iteration(Values<R> d, Values<R> e, int order, int most_sweeps)
      : sweeps_left_(splat<R>(static_cast<R>(most_sweeps))),
        d_(d),
        e_(e),
        order_(order),
        last_(order - 1) {}

  /// Logs up to logged_sweeps() more. Returns whether others may follow.
  SHOAL_STAGE bool advance(bool bidiagonal, R* left_log, R* right_log, int* spans) {
    for (spans[0] = 0; spans[0] < spectral::logged_sweeps(order_); ++spans[0]) {
      // Where all values are about equal, couplings stop shrinking at the rounding error of the
      // shift, which is larger for singular values.
      if (!find_blocks(bidiagonal ? 4 * kEpsilon<R> : kEpsilon<R>)) return false;
      const SweepLog<R> left(left_log, spans[0], order_);
      if (bidiagonal) {
        sweep_bidiagonal(left, SweepLog<R>(right_log, spans[0], order_));
      } else {
        sweep_tridiagonal(left);
      }
      sweeps_left_ = sweeps_left_ - pick(low_ < high_, splat<R>(1), splat<R>(0));
      spans[2 * spans[0] + 1] = first_;
      spans[2 * spans[0] + 2] = last_;
    }
    return true;
  }

  /// The lanes that ran out of sweeps.
  [[nodiscard]] SHOAL_STEP Mask<R> failed() const {
    V largest = splat<R>(0);
    for (int i = 0; i < order_; ++i) largest = larger(largest, absolute(e_.get(i)));
    return largest > splat<R>(0);
  }

 private:
  /// Anything smaller is negligible whatever its neighbours. The product of two larger entries is
  /// far from underflow.
  static constexpr R kFloor = sizeof(R) == sizeof(float) ? 0x1p-40 : 0x1p-459;

  static SHOAL_STEP V place(int i) { return splat<R>(static_cast<R>(i)); }

  [[nodiscard]] SHOAL_STEP Mask<R> is_inside(V at) const { return both(low_ <= at, at < high_); }

  /// Clears negligible couplings, and finds each lane's block and the corner at its end.
  SHOAL_STEP bool find_blocks(R tolerance) {
    V start = splat<R>(0);
    V low = start;
    V high = start;
    V above = splat<R>(1);
    V coupling = above;
    V corner = above;
    for (int i = 0; i < last_; ++i) {
      const V entry = e_.get(i);
      const V beside = absolute(d_.get(i)) + absolute(d_.get(i + 1));
      const Mask<R> live = absolute(entry) > larger(beside * splat<R>(tolerance), splat<R>(kFloor));
      e_.set(i, pick(live, entry, splat<R>(0)));
      const V next = place(i + 1);
      low = pick(live, start, low);
      high = pick(live, next, high);
      start = pick(live, start, next);
      above = pick(live, d_.get(i), above);
      coupling = pick(live, entry, coupling);
      corner = pick(live, d_.get(i + 1), corner);
    }
    high = pick(sweeps_left_ > splat<R>(0), high, splat<R>(0));
    low_ = pick(low < high, low, place(order_));
    high_ = high;
    above_ = above;
    coupling_ = coupling;
    corner_ = corner;
    first_ = static_cast<int>(lowest_lane<R>(low_));
    last_ = static_cast<int>(highest_lane<R>(high));
    return first_ < last_;
  }

  /// With Wilkinson's shift.
  SHOAL_STEP void sweep_tridiagonal(const SweepLog<R> log) const {
    const V half_gap = (above_ - corner_) * splat<R>(0.5);
    const V squared = coupling_ * coupling_;
    const V radius = root(fused(half_gap, half_gap, squared));
    const V shift =
        corner_ - squared / pick(half_gap < splat<R>(0), half_gap - radius, half_gap + radius);
    V diagonal = d_.get(first_);
    V coupling = e_.get(first_);
    V before = splat<R>(0);
    V bulge = before;
    for (int i = first_; i < last_; ++i) {
      const Mask<R> starts = low_ == place(i);
      const Mask<R> goes_on = unless(starts, is_inside(place(i)));
      const Rotation<R> turn =
          rotation_for<R>(pick(goes_on, before, pick(starts, diagonal - shift, splat<R>(1))),
                          pick(goes_on, bulge, pick(starts, coupling, splat<R>(0))));
      log.set(i, turn);
      if (i > first_) e_.set(i - 1, pick(goes_on, turn.length, before));
      const V below = d_.get(i + 1);
      const V mixed = fused(below - diagonal, turn.sine, (coupling + coupling) * turn.cosine);
      const V moved = turn.sine * mixed;
      d_.set(i, diagonal + moved);
      diagonal = below - moved;
      before = fused(turn.cosine, mixed, splat<R>(0) - coupling);
      bulge = turn.sine * e_.get(i + 1);
      coupling = turn.cosine * e_.get(i + 1);
    }
    e_.set(last_ - 1, before);
    d_.set(last_, diagonal);
  }

  /// A shifted sweep cannot pass a diagonal entry of about zero. Lanes that have one take a sweep
  /// without a shift, while the others wait.
  SHOAL_STEP void sweep_bidiagonal(const SweepLog<R> left, const SweepLog<R> right) {
    V smallest = absolute(corner_);
    V largest = smallest;
    V top = splat<R>(1);
    for (int i = first_; i < last_; ++i) {
      const Mask<R> inside = is_inside(place(i));
      const V size = absolute(d_.get(i));
      smallest = pick(both(inside, size < smallest), size, smallest);
      largest = pick(inside, larger(largest, larger(size, absolute(e_.get(i)))), largest);
      top = pick(low_ == place(i), d_.get(i), top);
    }
    const Mask<R> is_singular = both(low_ < high_, smallest <= largest * splat<R>(kEpsilon<R>));
    if (anywhere<R>(is_singular)) {
      low_ = pick(is_singular, low_, place(order_));
      sweep_unshifted(left, right);
      return;
    }
    // The smaller singular value of the corner.
    const V sum = absolute(above_) + absolute(corner_);
    const V gap = absolute(above_) - absolute(corner_);
    const V squared = coupling_ * coupling_;
    const V shift = absolute((above_ + above_) * corner_) /
                    (root(fused(sum, sum, squared)) + root(fused(gap, gap, squared)));
    sweep_shifted(left, right, (absolute(top) - shift) * ((absolute(top) + shift) / top));
  }

  /// Golub and Kahan's.
  SHOAL_STEP void sweep_shifted(const SweepLog<R> left, const SweepLog<R> right,
                                const V shifted_top) const {
    V diagonal = d_.get(first_);
    V coupling = e_.get(first_);
    V before = splat<R>(0);
    V bulge = before;
    for (int i = first_; i < last_; ++i) {
      const Mask<R> starts = low_ == place(i);
      const Mask<R> inside = is_inside(place(i));
      const Mask<R> goes_on = unless(starts, inside);
      const Rotation<R> columns =
          rotation_for<R>(pick(goes_on, before, pick(starts, shifted_top, splat<R>(1))),
                          pick(goes_on, bulge, pick(starts, coupling, splat<R>(0))));
      right.set(i, columns);
      if (i > first_) e_.set(i - 1, pick(goes_on, columns.length, before));
      const V pivot = fused(columns.cosine, diagonal, columns.sine * coupling);
      coupling = less_product(columns.cosine * coupling, columns.sine, diagonal);
      const V below = columns.cosine * d_.get(i + 1);

      const Rotation<R> rows =
          rotation_for<R>(pick(inside, pivot, splat<R>(1)), columns.sine * d_.get(i + 1));
      left.set(i, rows);
      d_.set(i, pick(inside, rows.length, diagonal));
      before = fused(rows.cosine, coupling, rows.sine * below);
      diagonal = less_product(rows.cosine * below, rows.sine, coupling);
      bulge = rows.sine * e_.get(i + 1);
      coupling = rows.cosine * e_.get(i + 1);
    }
    e_.set(last_ - 1, before);
    d_.set(last_, diagonal);
  }

  /// Demmel and Kahan's, which subtracts nothing.
  SHOAL_STEP void sweep_unshifted(const SweepLog<R> left, const SweepLog<R> right) const {
    const V one = splat<R>(1);
    Rotation<R> columns{one, splat<R>(0), one};
    Rotation<R> rows = columns;
    for (int i = first_; i < last_; ++i) {
      const Mask<R> inside = is_inside(place(i));
      columns = rotation_for<R>(pick(inside, d_.get(i) * columns.cosine, one),
                                pick(inside, e_.get(i), splat<R>(0)));
      const Mask<R> goes_on = unless(low_ == place(i), inside);
      if (i > first_) e_.set(i - 1, pick(goes_on, rows.sine * columns.length, e_.get(i - 1)));
      const V below = d_.get(i + 1);
      rows = rotation_for<R>(pick(inside, rows.cosine * columns.length, one), below * columns.sine);
      right.set(i, columns);
      left.set(i, rows);
      d_.set(i, pick(inside, rows.length, d_.get(i)));
      const Mask<R> ends = both(inside, high_ == place(i + 1));
      d_.set(i + 1, pick(ends, below * columns.cosine * rows.cosine, below));
      e_.set(i, pick(ends, below * columns.cosine * rows.sine, e_.get(i)));
    }
  }

  /// Each lane's block is the rows from low_ to high_. An idle lane has low_ above high_.
  V low_;
  V high_;
  /// The block's last two diagonal entries, and the one between them.
  V above_;
  V coupling_;
  V corner_;
  V sweeps_left_;
  Values<R> d_;
  Values<R> e_;
  int order_;
  /// The rows that the blocks of all lanes span.
  int first_ = 0;
  int last_;
};

}  // namespace SHOAL_NUMBERS_NAMESPACE
