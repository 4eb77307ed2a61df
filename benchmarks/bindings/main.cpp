// The time of one inverse from C++, C and Fortran, on the same column-major memory and one thread.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <functional>
#include <shoal/shoal.hpp>
#include <vector>

#include "shoal/shoal.h"

extern "C" void invert_in_fortran(int n, int count, const double* a, double* x,
                                  std::int32_t* status, int calls);

namespace {

constexpr int kRounds = 200;

/// Prints a row, and returns whether the three results are the same.
bool race(shoal::Context& ctx, shoal_context* handle, int n, int count, int calls) {
  std::vector<double> a(static_cast<std::size_t>(count) * n * n);
  std::vector<double> x(a.size());
  std::vector<std::int32_t> status(count);
  shoal::Shape shape{count, n, n};
  shoal::Strides strides{n * n, 1, n};
  shoal::random_invertible(ctx, shoal::view(a.data(), shape, strides), 10);

  const auto in_cpp = [&] {
    for (int i = 0; i < calls; ++i) {
      shoal::inverse(ctx, shoal::view(a.data(), shape, strides),
                     shoal::view(x.data(), shape, strides),
                     {.status = shoal::view(status.data(), {count})});
    }
  };
  const auto in_c = [&] {
    for (int i = 0; i < calls; ++i) {
      DLTensor input = shoal_tensor(a.data(), SHOAL_FLOAT64, 3, shape.begin());
      input.strides = strides.begin();
      DLTensor output = input;
      output.data = x.data();
      const DLTensor codes = shoal_tensor(status.data(), SHOAL_INT32, 1, shape.begin());
      shoal_inverse(handle, &input, &output, &codes, nullptr);
    }
  };
  const auto in_fortran = [&] {
    invert_in_fortran(n, count, a.data(), x.data(), status.data(), calls);
  };
  const std::array<std::function<void()>, 3> routes{in_cpp, in_c, in_fortran};

  in_cpp();
  const std::vector<double> expected = x;
  bool same = true;
  std::array best{1e300, 1e300, 1e300};
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t route = 0; route < routes.size(); ++route) {
      std::ranges::fill(x, 0);
      const auto start = std::chrono::steady_clock::now();
      routes[route]();
      const std::chrono::duration<double, std::micro> time =
          std::chrono::steady_clock::now() - start;
      best[route] = std::min(best[route], time.count() / calls);
      same = same && x == expected;
    }
  }
  std::printf("| %d of %dx%d | %.2f | %.2f (%+.1f%%) | %.2f (%+.1f%%) |\n", count, n, n, best[0],
              best[1], 100 * (best[1] / best[0] - 1), best[2], 100 * (best[2] / best[0] - 1));
  return same;
}

}  // namespace

int main() {
  shoal::Context ctx({.threads = 1});
  shoal_context_options options{};
  options.threads = 1;
  shoal_context* handle = nullptr;
  shoal_context_create(&handle, &options);

  std::printf("| Matrices | C++, us | C | Fortran |\n|---|---|---|---|\n");
  bool same = race(ctx, handle, 3, 1, 1000);
  for (const int n : {3, 8, 32}) same = race(ctx, handle, n, (1 << 20) / (8 * n * n), 5) && same;
  shoal_context_destroy(handle);
  if (!same) std::printf("The results differ\n");
  return same ? 0 : 1;
}
