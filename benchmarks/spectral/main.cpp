// Races eigh, qr, svd and lstsq on one thread:
// shoal_spectral_race OP[,OP...] [the options of shoal_race].

#include <fmt/core.h>
#include <omp.h>

#include <array>
#include <cstdio>
#include <sstream>
#include <stdexcept>

#include "benchmarks/operands.hpp"
#include "benchmarks/peers.hpp"
#include "benchmarks/race.hpp"
#include "benchmarks/spectral/lapack_routes.hpp"

namespace race {
namespace {

constexpr std::array<std::string_view, 6> kNames{"eigh", "eigvalsh", "qr",
                                                 "svd",  "svdvals",  "lstsq"};

using Libraries = std::vector<std::pair<std::string, Library>>;

template <class T>
class SpectralRace {
  using R = RealOf<T>;
  using Batch = Factorings<T, R>;

 public:
  SpectralRace(shoal::Context& ctx, const Settings& settings, Decomposition op, int n)
      : ctx_(ctx), settings_(settings) {
    batch_ = {op, n, 0, nullptr, nullptr, nullptr, nullptr};
    const std::int64_t rows = batch_.rows();
    const auto count = static_cast<std::int64_t>(
        std::ceil(settings.mebibytes * (1 << 20) / static_cast<double>(sizeof(T) * rows * n)));
    a_.resize(count * rows * n);
    left_.resize(a_.size());
    right_.resize(count * rows * batch_.cols_of_factors());
    values_.resize(count * n);
    shoal::random_uniform(ctx, shoal::view(a_.data(), {count, rows, n}));
    if (batch_.solves()) {
      shoal::random_uniform(ctx, shoal::view(right_.data(), {count, rows, 1}), {.seed = 1});
      residuals_.resize(count);
      ranks_.resize(count);
    }
    batch_ = {op, n, count, a_.data(), left_.data(), values_.data(), right_.data()};
  }

  /// Every peer runs a heat, and the fastest then takes turns with shoal on the whole batch.
  Row run(const Libraries& libraries) {
    Row row{.n = batch_.n};
    std::vector<std::function<void(const Batch&)>> routes;
    if (!libraries.empty()) {
      row.peers.push_back({"Eigen"});
      routes.emplace_back(native::decompose_with_eigen<T, R>);
    }
    for (const auto& [name, library] : libraries) {
      for (const bool for_large : {false, true}) {
        row.peers.push_back({name + ' ' + LapackLoop<T>::driver_name(batch_, for_large),
                             name == "linked" ? Kind::linked_lapack : Kind::ordinary});
        routes.emplace_back(LapackLoop<T>(library, batch_, for_large));
      }
    }
    Batch heat = batch_;
    heat.count = std::max<std::int64_t>(batch_.count / 32, 1);
    for (std::size_t i = 0; i < routes.size(); ++i) {
      for (int turn = 0; turn < 2; ++turn) time(row.peers[i], heat, routes[i], false);
    }
    const Result* const best = row.best_peer();
    const Result* const linked =
        batch_.n > kAlwaysInLanes ? row.best_peer(Kind::linked_lapack) : nullptr;
    for (Result& peer : row.peers) {
      if (&peer == best || &peer == linked) {
        peer.nanoseconds = Result{}.nanoseconds;
      } else if (peer.outcome == Outcome::finished) {
        peer.outcome = Outcome::eliminated;
      }
    }
    for (int repeat = 0; repeat < settings_.repeats; ++repeat) {
      time_into(row.copy, batch_.count, [&] { std::ranges::copy(a_, left_.begin()); });
      time(row.shoal, batch_, [&](const Batch&) { run_shoal(); }, settings_.order == Order::row);
      for (std::size_t i = 0; i < routes.size(); ++i) {
        if (row.peers[i].outcome == Outcome::finished) time(row.peers[i], batch_, routes[i], false);
      }
    }
    return row;
  }

 private:
  /// Above this size shoal may call LAPACK, so the plain loop over it runs the whole batch.
  static constexpr int kAlwaysInLanes = 64;

  void time(Result& result, const Batch& batch, const std::function<void(const Batch&)>& route,
            bool is_row_major) {
    const Batch last = batch[batch.count - 1];
    std::fill_n(last.values, last.n, R{0});  // So that another's answer cannot pass.
    std::fill_n(last.left, last.n, T{0});
    time_into(result, batch.count, [&] { route(batch); });
    if (!(last.solves() ? fits(last, is_row_major) : rebuilds(last, is_row_major)))
      result.outcome = Outcome::wrong;
  }

  void run_shoal() {
    const std::int64_t n = batch_.n;
    const std::int64_t m = batch_.rows();
    const auto matrices = [&](std::vector<T>& data) {
      if (settings_.order == Order::row) return shoal::view(data.data(), {batch_.count, m, n});
      return shoal::view(data.data(), {batch_.count, n, m}).permute({0, 2, 1});
    };
    const shoal::View a = matrices(a_);
    const shoal::View values = shoal::view(values_.data(), {batch_.count, n});
    switch (batch_.op) {
      case Decomposition::eigh:
        return shoal::eigh(ctx_, a, values, matrices(left_));
      case Decomposition::eigvalsh:
        return shoal::eigvalsh(ctx_, a, values);
      case Decomposition::qr:
        return shoal::qr(ctx_, a, matrices(left_), matrices(right_));
      case Decomposition::svd:
        return shoal::svd(ctx_, a, matrices(left_), values, matrices(right_));
      case Decomposition::svdvals:
        return shoal::svdvals(ctx_, a, values);
      case Decomposition::lstsq:
        return shoal::lstsq_vector(ctx_, a, shoal::view(right_.data(), {batch_.count, m}),
                                   shoal::view(left_.data(), {batch_.count, n}),
                                   shoal::view(residuals_.data(), {batch_.count}),
                                   shoal::view(ranks_.data(), {batch_.count}), values);
    }
  }

  /// Whether b - a x is orthogonal to the columns of a. All entries are about 1.
  static bool fits(const Batch& one, bool is_row_major) {
    using Wide = std::complex<double>;
    const int m = one.rows();
    const auto a = [&](int i, int j) -> Wide {
      return one.a[is_row_major ? i * one.n + j : j * m + i];
    };
    std::vector<Wide> rest(one.right, one.right + m);
    double size = 1;
    for (int j = 0; j < one.n; ++j) {
      size += std::abs(one.left[j]);
      for (int i = 0; i < m; ++i) rest[i] -= a(i, j) * Wide(one.left[j]);
    }
    for (int j = 0; j < one.n; ++j) {
      Wide product = 0;
      for (int i = 0; i < m; ++i) product += std::conj(a(i, j)) * rest[i];
      if (!(std::abs(product) < 30.0 * m * size * std::numeric_limits<R>::epsilon())) return false;
    }
    return true;
  }

  /// Whether the factors give the matrix back or, if there are only values, its Frobenius norm.
  static bool rebuilds(const Batch& one, bool is_row_major) {
    using Wide = std::complex<double>;
    const int n = one.n;
    const auto at = [&](const T* matrix, int i, int j) -> Wide {
      return matrix[is_row_major ? i * n + j : j * n + i];
    };
    double squares = 0;
    double errors = 0;
    double value_squares = 0;
    for (int i = 0; i < n; ++i) {
      value_squares += std::norm(one.values[i]);
      for (int j = 0; j < n; ++j) {
        Wide entry = at(one.a, i, j);
        if (one.is_hermitian() && i <= j)
          entry = i == j ? entry.real() : std::conj(at(one.a, j, i));
        squares += std::norm(entry);
        for (int k = 0; one.has_vectors() && k < n; ++k) {
          entry -= at(one.left, i, k) * (one.op == Decomposition::qr ? 1.0 : one.values[k]) *
                   (one.is_hermitian() ? std::conj(at(one.left, j, k)) : at(one.right, k, j));
        }
        errors += std::norm(entry);
      }
    }
    const double error = one.has_vectors() ? std::sqrt(errors / squares)
                                           : std::abs(std::sqrt(value_squares / squares) - 1);
    return error < 30.0 * n * std::numeric_limits<R>::epsilon();
  }

  shoal::Context& ctx_;
  const Settings& settings_;
  std::vector<T> a_;
  std::vector<T> left_;
  std::vector<T> right_;
  std::vector<R> values_;
  std::vector<R> residuals_;
  std::vector<std::int32_t> ranks_;
  Batch batch_;
};

Libraries load_libraries(const Settings& settings) {
  if (settings.alone) return {};
  const Peers peers(settings.peers_prefix);  // Sets each to one thread.
  for (const std::string& line : peers.descriptions()) fmt::print("- {}\n", line);
  Libraries libraries{{"linked", Library::linked()}};
  if (settings.peers_prefix.empty()) return libraries;
  for (const auto& [name, file] :
       {std::pair{"OpenBLAS", "/lib/libopenblas.so"}, std::pair{"MKL", "/lib/libmkl_rt.so"}}) {
    if (const auto library = Library::open(settings.peers_prefix + file)) {
      libraries.emplace_back(name, *library);
    }
  }
  return libraries;
}

bool run(const std::string& names, const Settings& settings) {
  if (settings.order == Order::interleaved || settings.context.threads != 1) {
    throw std::invalid_argument("this race takes one thread, and a row or column layout");
  }
  shoal::Context ctx(settings.context);
  const Libraries libraries = load_libraries(settings);
  omp_set_num_threads(1);
  fmt::print("\nTimes are ns per matrix: the best of {} runs on {} MiB, or with ~ on 1/32 of it.\n",
             settings.repeats, settings.mebibytes);
  bool right = true;
  std::istringstream list(names);
  for (std::string name; std::getline(list, name, ',');) {
    const auto* const known = std::ranges::find(kNames, name);
    if (known == kNames.end()) {
      throw std::invalid_argument("first name some of eigh,eigvalsh,qr,svd,svdvals,lstsq");
    }
    const auto op = static_cast<Decomposition>(known - kNames.begin());
    for_each_dtype(settings, [&]<class T>(T) {
      Table table(fmt::format("{}, {}", name, shoal::name_of(shoal::kDTypeOf<T>)));
      for (const int n : settings.sizes) {
        const Row row = SpectralRace<T>(ctx, settings, op, n).run(libraries);
        table.add(row);
        right = right && row.shoal.outcome == Outcome::finished;
      }
      table.print_summary();
      return true;
    });
  }
  return right;
}

}  // namespace
}  // namespace race

int main(int argc, char** argv) {
  try {
    const bool has_ops = argc > 1 && argv[1][0] != '-';
    const std::string names = has_ops ? argv[1] : "eigh,qr,svd";
    const int skipped = has_ops ? 1 : 0;
    const auto settings =
        race::parse_settings(argc - skipped, argv + skipped, shoal::DeviceKind::cpu);
    return race::run(names, settings) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "shoal_spectral_race: %s\n", error.what());
    return 3;
  }
}
