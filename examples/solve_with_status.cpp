// Solves three small systems held in plain arrays, one of them singular. Needs no MPI or Kokkos.

#include <array>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <shoal/shoal.hpp>

int main() {
  const std::array<double, 12> a{2, 0, 0, 4, /**/ 1, 2, 2, 4, /**/ 0, 2, -3, 0};
  const std::array<double, 6> b{2, 8, /**/ 1, 1, /**/ 4, -3};
  std::array<double, 6> x{};
  std::array<std::int32_t, 3> status{};

  shoal::Context ctx;
  shoal::solve_vector(ctx, shoal::view(a.data(), {3, 2, 2}), shoal::view(b.data(), {3, 2}),
                      shoal::view(x.data(), {3, 2}), {.status = shoal::view(status.data(), {3})});

  bool right = true;
  for (std::size_t i = 0; i < status.size(); ++i) {
    const auto code = static_cast<shoal::Status::Code>(status[i]);
    std::cout << x[2 * i] << ' ' << x[2 * i + 1] << ": " << shoal::name_of(code) << '\n';
    // Both of the regular systems have the solution (1, 2).
    const bool solved = std::hypot(x[2 * i] - 1, x[2 * i + 1] - 2) < 1e-14;
    right = right && (i == 1 ? code == shoal::Status::singular : solved);
  }
  return right ? 0 : 1;
}
