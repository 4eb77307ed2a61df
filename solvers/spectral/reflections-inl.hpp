// Householder reflections H = I - tau v v^H, kept as LAPACK keeps them: v starts with a 1 that is
// not stored, and the rest of it replaces the entries that H cleared.

namespace SHOAL_NUMBERS_NAMESPACE {

/// Finds the H for which H^H x is a real multiple of e_1, where x is the first column (larfg).
template <class T, class Team>
SHOAL_STAGE Number<T> make_reflection(const Team& team, const Grid<T> x) {
  if (!kIsComplex<T> && x.rows == 1) return zero<T>();
  const Number<T> head = x.get(0);
  Vec<T> rest = absolute(imaginary_part(head));
  for (int i = 1 + team.rank(); i < x.rows; i += team.size()) {
    rest = larger(rest, size_of_parts<T>(x.get(i)));
  }
  rest = greatest(team, rest);
  const Mask<T> needed = rest > splat<T>(0);
  const Vec<T> unit = scale_for<T>(larger(rest, absolute(real_part(head))));
  Vec<T> squares = splat<T>(0);
  for (int i = team.rank(); i < x.rows; i += team.size()) {
    squares = add_square<T>(scale(x.get(i), unit), squares);
  }
  const Vec<T> norm = pick(needed, root(total(team, squares)), splat<T>(1));
  const Vec<T> beta = pick(real_part(head) < splat<T>(0), norm, splat<T>(0) - norm);
  const Number<T> gap = plus(scale(head, unit), from_real<T>(splat<T>(0) - beta));
  const Number<T> factor = scale(conjugate(gap), splat<T>(1) / add_square<T>(gap, splat<T>(0)));
  for (int i = 1 + team.rank(); i < x.rows; i += team.size()) {
    x.set(i, 0, select(needed, mul(scale(x.get(i), unit), factor), zero<T>()));
  }
  if (team.rank() == 0) x.set(0, 0, select(needed, from_real<T>(beta / unit), head));
  team.sync();
  return select(needed, divided(negate(gap), beta), zero<T>());
}

/// Applies I - tau v v^H to the first Width columns of x.
template <int Width, class T>
SHOAL_STEP void reflect_strip(const Grid<T>& v, const Number<T> tau, const Grid<T>& x) {
  std::array<Number<T>, Width> sums;
  SHOAL_UNROLL for (int j = 0; j < Width; ++j) sums[j] = x.get(0, j);
  for (int i = 1; i < x.rows; ++i) {
    const Number<T> entry = conjugate(v.get(i));
    SHOAL_UNROLL for (int j = 0; j < Width; ++j) sums[j] = mul_add(entry, x.get(i, j), sums[j]);
  }
  SHOAL_UNROLL for (int j = 0; j < Width; ++j) {
    sums[j] = mul(sums[j], negate(tau));
    x.set(0, j, plus(x.get(0, j), sums[j]));
  }
  for (int i = 1; i < x.rows; ++i) {
    const Number<T> entry = v.get(i);
    SHOAL_UNROLL for (int j = 0; j < Width; ++j) x.set(i, j, mul_add(entry, sums[j], x.get(i, j)));
  }
}

/// The same for all columns.
template <class T, class Team>
SHOAL_STAGE void reflect(const Team& team, const Grid<T>& vector, const Number<T>& tau,
                         const Grid<T>& matrix) {
  const Grid<T> v = vector;  // Copies that no store can change.
  const Grid<T> x = matrix;
  int j = team.rank();
  if constexpr (kStrip<T> > 1) {
    for (; j + kStrip<T> <= x.cols; j += kStrip<T>) reflect_strip<kStrip<T>>(v, tau, x.from(0, j));
    for (; j + 2 <= x.cols; j += 2) reflect_strip<2>(v, tau, x.from(0, j));
  }
  for (; j < x.cols; j += team.size()) reflect_strip<1>(v, tau, x.from(0, j));
  team.sync();
}

/// Takes a to triangular (geqr2), tridiagonal (hetd2) or upper bidiagonal (gebd2) form.
template <class T, class Team>
SHOAL_STAGE void reduce(const Team& team, spectral::Kind kind, const Grid<T> a,
                        const Grid<T> left_taus, const Grid<T> right_taus) {
  const int shift = kind == spectral::Kind::eigh ? 1 : 0;
  for (int k = 0; k + shift < a.rows && k < a.cols; ++k) {
    const Grid<T> column = a.from(k + shift, k);
    Number<T> tau = make_reflection(team, column);
    if (team.rank() == 0) left_taus.set(k, 0, tau);
    reflect(team, column, conjugate(tau), column.from(0, 1));
    if (kind == spectral::Kind::qr || k + 1 == a.cols) continue;

    const Grid<T> row = a.transposed().from(k + 1, k);
    if (kind == spectral::Kind::eigh) {
      for (int i = team.rank(); i < row.rows; i += team.size()) {
        row.set(i, 0, conjugate(column.get(i)));
      }
      team.sync();
    } else {
      tau = make_reflection(team, row);
      if (team.rank() == 0) right_taus.set(k, 0, tau);
      tau = conjugate(tau);
    }
    reflect(team, row, tau, row.from(0, 1));
  }
  team.sync();
}

/// Sets q to the first columns of the product of `count` reflections, of which number k starts at
/// (k + shift, k) of `vectors` (org2r). A strip of q stays in the cache while all pass over it.
template <class T, class Team>
SHOAL_STAGE void accumulate(const Team& team, const Grid<T> vectors, const Grid<T> taus, int count,
                            int shift, const Grid<T> q) {
  for (int first = team.rank() * kStrip<T>; first < q.cols; first += team.size() * kStrip<T>) {
    Grid<T> strip = q.from(0, first);
    strip.cols = strip.cols < kStrip<T> ? strip.cols : kStrip<T>;
    for (int j = 0; j < strip.cols; ++j) {
      for (int i = 0; i < q.rows; ++i) strip.set(i, j, zero<T>());
      strip.set(first + j, j, from_real<T>(splat<T>(1)));
    }
    const int reaching = first + strip.cols - shift;
    for (int k = (reaching < count ? reaching : count) - 1; k >= 0; --k) {
      const int untouched = k + shift > first ? k + shift - first : 0;
      reflect(Solo(), vectors.from(k + shift, k), taus.get(k), strip.from(k + shift, untouched));
    }
  }
  team.sync();
}

}  // namespace SHOAL_NUMBERS_NAMESPACE
