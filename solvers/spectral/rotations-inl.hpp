// Plane rotations of neighbouring columns, and the exchanges that sort columns.

namespace SHOAL_NUMBERS_NAMESPACE {

/// Takes (x, z) to (length, 0).
template <class R>
struct Rotation {
  Vec<R> cosine;
  Vec<R> sine;
  Vec<R> length;
};

/// x and z are far from overflow. (1, 0) and (0, 0) give exactly the identity.
template <class R>
SHOAL_STEP Rotation<R> rotation_for(Vec<R> x, Vec<R> z) {
  constexpr R kLeast = std::numeric_limits<R>::min();
  const Vec<R> squares = fused(x, x, z * z);
  const Mask<R> underflows = squares < splat<R>(kLeast / kEpsilon<R>);
  if (!anywhere<R>(underflows)) {
    const Vec<R> length = root(squares);
    return {x / length, z / length, length};
  }
  const Vec<R> size = larger(absolute(x), absolute(z));
  const Vec<R> unit = pick(underflows, scale_for<R>(size), splat<R>(1));
  const Mask<R> is_zero = size == splat<R>(0);
  x = pick(is_zero, splat<R>(1), x * unit);
  z = z * unit;
  const Vec<R> length = root(fused(x, x, z * z));
  return {x / length, z / length, pick(is_zero, splat<R>(0), length / unit)};
}

/// The rotations of one sweep, by the first of the two columns that each mixes.
template <class R>
struct SweepLog {
  Values<R> entries;

  SHOAL_STEP SweepLog(R* log, int sweep, int order)
      : entries{log + Index{2} * sweep * order * kLanes<R>} {}

  SHOAL_STEP void set(int i, const Rotation<R>& rotation) const {
    entries.set(2 * i, rotation.cosine);
    entries.set(2 * i + 1, rotation.sine);
  }
};

/// Takes the first Height rows of q through all logged sweeps, while they stay in the cache.
template <int Height, class T>
SHOAL_STEP void rotate_strip(const Grid<T> q, Real<T>* log, const int* spans, int order) {
  for (int sweep = 0; sweep < spans[0]; ++sweep) {
    const Values<Real<T>> rotations = SweepLog<Real<T>>(log, sweep, order).entries;
    const int first = spans[2 * sweep + 1];
    const int last = spans[2 * sweep + 2];
    std::array<Number<T>, Height> carried;
    SHOAL_UNROLL for (int i = 0; i < Height; ++i) carried[i] = q.get(i, first);
    for (int j = first; j < last; ++j) {
      const Vec<T> cosine = rotations.get(2 * j);
      const Vec<T> sine = rotations.get(2 * j + 1);
      SHOAL_UNROLL for (int i = 0; i < Height; ++i) {
        const Number<T> next = q.get(i, j + 1);
        q.set(i, j, add_scaled(scale(next, sine), carried[i], cosine));
        carried[i] = subtract_scaled(scale(next, cosine), carried[i], sine);
      }
    }
    SHOAL_UNROLL for (int i = 0; i < Height; ++i) q.set(i, last, carried[i]);
  }
}

template <class T, class Team>
SHOAL_STAGE void rotate(const Team& team, const Grid<T> q, Real<T>* log, const int* spans,
                        int order) {
  if (q.cols == 0) return;
  int i = team.rank();
  if constexpr (kStrip<T> > 1) {
    for (; i + kStrip<T> <= q.rows; i += kStrip<T>) {
      rotate_strip<kStrip<T>>(q.from(i, 0), log, spans, order);
    }
    for (; i + 2 <= q.rows; i += 2) rotate_strip<2>(q.from(i, 0), log, spans, order);
  }
  for (; i < q.rows; i += team.size()) rotate_strip<1>(q.from(i, 0), log, spans, order);
}

template <class T, class Team>
SHOAL_STEP void exchange_columns(const Team& team, const Grid<T> q, int j, int k, Mask<T> where) {
  for (int i = team.rank(); q.cols > 0 && i < q.rows; i += team.size()) {
    const Number<T> one = q.get(i, j);
    const Number<T> other = q.get(i, k);
    q.set(i, j, select(where, other, one));
    q.set(i, k, select(where, one, other));
  }
}

/// Sorts values, and the columns of two matrices with them, by Batcher's merge exchange, whose
/// comparisons are the same for all lanes.
template <class T, class Team>
SHOAL_STAGE void sort_columns(const Team& team, const Values<Real<T>> values, int order,
                              bool ascending, const Grid<T> left, const Grid<T> right) {
  int top = 1;
  while (2 * top < order) top *= 2;
  for (int bit = top; bit > 0; bit /= 2) {
    for (int bound = 2 * top, distance = bit, wanted = 0; bound >= 2 * bit; bound /= 2) {
      for (int j = 0; j + distance < order; ++j) {
        if ((j & bit) != wanted) continue;
        const Vec<T> one = values.get(j);
        const Vec<T> other = values.get(j + distance);
        const Mask<T> exchanged = ascending ? other < one : one < other;
        if (!anywhere<T>(exchanged)) continue;
        exchange_columns(team, left, j, j + distance, exchanged);
        exchange_columns(team, right, j, j + distance, exchanged);
        team.sync();
        if (team.rank() > 0) continue;
        values.set(j, pick(exchanged, other, one));
        values.set(j + distance, pick(exchanged, one, other));
      }
      team.sync();
      distance = bound / 2 - bit;
      wanted = bit;
    }
  }
}

}  // namespace SHOAL_NUMBERS_NAMESPACE
