// A program of its own, because it watches every allocation in the process.

#include <atomic>
#include <cstddef>
#include <functional>

#include "tests/support/fixture.hpp"

namespace {
std::atomic<int> allocations{0};  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
#ifdef __SANITIZE_ADDRESS__
extern "C" void __sanitizer_malloc_hook(const volatile void* /*memory*/, std::size_t /*size*/) {
  ++allocations;
}
#else
extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

void* malloc(std::size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}
void* calloc(std::size_t count, std::size_t size) noexcept {
  ++allocations;
  return __libc_calloc(count, size);
}
void* memalign(std::size_t alignment, std::size_t size) noexcept {
  ++allocations;
  return __libc_memalign(alignment, size);
}
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return memalign(alignment, size);
}
}
#endif
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace shoal::test {
namespace {

using Allocation = OpTest;
SHOAL_TEST_ON_EVERY_TARGET(Allocation);

int allocations_in(const std::function<void()>& call) {
  const int before = allocations;
  call();
  return allocations - before;
}

TEST_P(Allocation, IsSeen) {
  const Operand a = operand(identity(3));
  EXPECT_GT(allocations_in([&] { inverse(ctx(), a.view()); }), 0);
}

TEST_P(Allocation, ARepeatedCallMakesNone) {
  for (const int threads : {1, 2}) {
    Context context = context_with_threads(threads);
    for (const Op* op : matrix_ops()) {
      for (const Index n : sizes_of_every_kernel()) {
        Problem problem = random().problem(*op, {n == 4 ? 9001 : count_for(n)}, n);
        problem.inputs[0].set_matrix(1, random().invertible({}, n, 1 / epsilon(dtype())));
        for (const Arrangement arrangement : {Arrangement::row_major, Arrangement::interleaved}) {
          StagedCall call(context, dtype(), problem, {{arrangement}});
          call.run();
          EXPECT_EQ(allocations_in([&] { call.run(); }), 0)
              << problem << ' ' << arrangement << " on " << threads;
        }
      }
    }
  }
}

TEST_P(Allocation, RepeatedCallsOnBlocksMakeNone) {
  const BlockPlan plan(ctx(), std::array<Index, 6>{3, 45, 9, 3, 45, 9});
  const Operand a = operand(random().uniform({plan.matrix_elements(), 1}));
  const Operand b = operand(random().uniform({plan.vector_elements(), 1}));
  const Tensor x(ctx(), dtype(), {plan.matrix_elements()});
  const Tensor y(ctx(), dtype(), {plan.vector_elements()});
  const Tensor values(ctx(), real_of(dtype()), {plan.vector_elements()});
  const ConstView matrices = a.view().reshape({-1});
  const auto call = [&] {
    inverse(ctx(), plan, matrices, x);
    solve_vector(ctx(), plan, matrices, b.view().reshape({-1}), y);
    matvec(ctx(), plan, matrices, b.view().reshape({-1}), y);
    shoal::apply(ctx(), plan, eigh_op(), {&matrices, 1}, std::array<View, 2>{values, x},
                 to_options(EighOptions{}));
  };
  call();
  EXPECT_EQ(allocations_in(call), 0);
}

TEST_P(Allocation, TypedCallsMakeNoneInASuppliedWorkspace) {
  const Operand a = operand(random().invertible({}, 3));
  const Operand b = operand(identity(3));
  const Operand x = operand(identity(3));
  const Tensor memory = fenced_bytes(ctx(), 1 << 20);
  ctx().set_workspace({static_cast<std::byte*>(memory.view().data()), 1 << 20});
  const int count = allocations_in([&] {
    inverse(ctx(), a.view(), x.view());
    solve(ctx(), a.view(), b.view(), x.view());
    matmul(ctx(), a.view(), b.view(), x.view());
  });
  EXPECT_EQ(count, 0);
}

}  // namespace
}  // namespace shoal::test
