#pragma once

#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <limits>
#include <ostream>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/device.hpp"
#include "tests/support/generator.hpp"
#include "tests/support/problem.hpp"

namespace shoal::test {

inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Sizes on each side of the limits between kernels, with panels both whole and partial.
inline constexpr std::array<Index, 14> kSmallSizes{1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 24, 25, 33, 54};
/// The largest sizes on shoal's own CPU kernels. BLAS and LAPACK take over above them.
inline constexpr Index kLargestOwnProduct = 256;
inline constexpr Index kLargestOwnFactor = 512;

/// Whether SHOAL_EMULATED says that an emulator runs the tests.
bool is_emulated();

/// The sizes from 1 to `last`.
inline auto sizes_to(Index last) { return std::views::iota(Index{1}, last + 1); }

/// Enough matrices to fill several SIMD groups and leave a tail, where n makes that cheap.
constexpr Index count_for(Index n) {
  if (n <= 8) return 71;
  if (n <= 25) return 19;
  return n <= 64 ? 5 : 2;
}

/// inverse, solve and solve_vector.
std::array<const Op*, 3> solvers();

/// Those, matmul and matvec.
std::array<const Op*, 5> matrix_ops();

/// What a test body runs on.
struct Target {
  DType dtype;
  ContextOptions context;
};

std::ostream& operator<<(std::ostream& out, const Target& target);

/// Each floating dtype on each instruction set of this processor, or with each algorithm of a GPU.
std::vector<Target> every_target();

/// Instantiate with SHOAL_TEST_ON_EVERY_TARGET.
class OpTest : public testing::TestWithParam<Target> {
 protected:
  static DType dtype() { return GetParam().dtype; }
  static Context context_with_threads(int threads);

  /// A size that goes to BLAS. It also goes to LAPACK, which is slow to judge, on one instruction
  /// set for each dtype, and never on an emulator.
  static Index large_size();
  /// kSmallSizes, and that.
  static std::vector<Index> sizes_of_every_kernel();

  Context& ctx() { return ctx_; }
  Generator& random() { return random_; }

  Outcome run(const Problem& problem, const Placement& placement = {});

  /// Runs a problem and judges it with is_right().
  testing::AssertionResult solves(const Problem& problem, const Placement& placement = {},
                                  const Statuses& expected = {});

  /// Whether the problem runs on shoal's own kernels, whose bits depend on nothing else.
  static bool keeps_bits(const Problem& problem);

  /// Whether two runs of a problem have the same statuses, and the same bits where those are
  /// promised. Elsewhere `outcome` must be right.
  static testing::AssertionResult agree(const Problem& problem, const Outcome& outcome,
                                        const Outcome& expected);

  /// All of `cases`, except on the simulated device or an emulator. Those are slow, so there each
  /// dtype takes a different quarter of them.
  template <class Range = std::initializer_list<Index>>
  static auto share_of(const Range& cases) {
    std::vector<std::ranges::range_value_t<Range>> share;
    auto turn = static_cast<std::size_t>(dtype());
    for (const auto& item : cases) {
      if (!(is_simulated() || is_emulated()) || turn++ % kFloatingDTypes.size() == 0)
        share.push_back(item);
    }
    return share;
  }

  /// Packed row-major, holding `values`.
  Operand operand(const Array& values);

 private:
  Context ctx_ = context_with_threads(2);
  Generator random_{dtype()};
};

#define SHOAL_TEST_ON_EVERY_TARGET(Suite)                              \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(every_target()), \
                           testing::PrintToStringParamName())

/// Whether `call` throws InvalidArgument with `text` in its message.
testing::AssertionResult refuses(const std::function<void()>& call, std::string_view text);

}  // namespace shoal::test
