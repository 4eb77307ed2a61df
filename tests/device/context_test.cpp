// CUDA contexts as guests: on the caller's stream and GPU, with clear errors.

#include <cuda_runtime_api.h>

#include <array>
#include <atomic>
#include <chrono>
#include <thread>

#include "src/cuda/blas.hpp"
#include "tests/support/fixture.hpp"

namespace shoal::test {
namespace {

TEST(WithoutGpu, AContextSaysWhy) {
  const Gpus gpus = find_gpus();
  if (!gpus.found.empty()) GTEST_SKIP() << "there is one";
  try {
    const Context ctx({.device = Device::cuda()});
    ADD_FAILURE() << "nothing was thrown";
  } catch (const SystemError& error) {
    EXPECT_NE(gpus.why_none, "");
    EXPECT_EQ(error.what(), "shoal::Context: there is no GPU to use: " + gpus.why_none);
  }
  EXPECT_THROW(static_cast<void>(gpus.for_local_rank(0)), SystemError);
}

TEST(WithoutGpu, TheVendorsLibrariesLoad) {
  EXPECT_NE(cuda::find_routine(cuda::Library::cublas, "cublasZgetrsBatched"), nullptr);
  EXPECT_NE(cuda::find_routine(cuda::Library::cusolver, "cusolverDnZgetrf"), nullptr);
  EXPECT_THROW(cuda::find_routine(cuda::Library::cublas, "cublasNothing"), SystemError);
}

class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    if (!tests_cuda()) GTEST_SKIP() << "this run is for the CPU";
  }

  std::array<double, 4> values{2, 0, 0, 4};
  View on_host = view(values.data(), {2, 2});
};

TEST_F(OnGpu, HostMemoryIsRefusedWhateverItsViewSays) {
  Context ctx({.device = Device::cuda()});
  const Tensor x(ctx, DType::float64, Shape{2, 2});
  const View mislabelled = view(values.data(), {2, 2}, Device::cuda());
  EXPECT_TRUE(
      refuses([&] { inverse(ctx, on_host, x); }, "a is on cpu, but the context runs on cuda:0"));
  EXPECT_TRUE(refuses([&] { inverse(ctx, mislabelled, x); }, "a is host memory"));
  EXPECT_TRUE(refuses([&] { matmul(ctx, x, x, mislabelled); }, "c is host memory"));
  EXPECT_TRUE(refuses([&] { copy(ctx, x, mislabelled); }, "the destination is host memory"));
  EXPECT_TRUE(refuses([&] { ctx.set_workspace(std::as_writable_bytes(std::span(values))); },
                      "the workspace is host memory"));
  EXPECT_TRUE(refuses([&] { copy(ctx, view(x.data_as<double>(), {2, 2}), on_host); },
                      "the source is GPU memory"));
}

TEST_F(OnGpu, BadOptionsAndSizesAreRefused) {
  EXPECT_TRUE(refuses([] { Context({.device = Device::cuda(99)}); }, "cuda:99 was asked for"));
  Context ctx({.device = Device::cuda(), .own_stream = true});
  EXPECT_TRUE(refuses(
      [&] { Context({.device = ctx.device(), .stream = ctx.stream(), .own_stream = true}); },
      "own_stream"));
  EXPECT_THROW(Tensor(ctx, DType::float64, Shape{Index{1} << 50}), SystemError);
  const View huge = view<double>(nullptr, {50000, 50000}, ctx.device());
  EXPECT_TRUE(refuses([&] { inverse_workspace_size(ctx, huge, huge); }, "n is at most 46340"));
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST_F(OnGpu, TheCallersCurrentGpuStaysCurrent) {
  const Gpus gpus = find_gpus();
  if (gpus.found.size() < 2) GTEST_SKIP() << "there is only one";
  EXPECT_NE(gpus.found[0].uuid, gpus.found[1].uuid);
  Context first({.device = Device::cuda()});
  Context second({.device = gpus.for_local_rank(static_cast<int>(gpus.found.size()) + 1).device});
  ASSERT_EQ(second.device(), Device::cuda(1));
  const Tensor a(second, DType::float64, Shape{2, 2});
  copy(second, on_host, a);
  copy(second, inverse(second, a), on_host);
  EXPECT_EQ(values[3], 0.25);
  int current = -1;
  cudaGetDevice(&current);
  EXPECT_EQ(current, 0);
  const View any_gpu = view(a.data_as<double>(), {2, 2}, Device::cuda());
  EXPECT_TRUE(
      refuses([&] { inverse(first, any_gpu); }, "a is on cuda:1, but the context runs on cuda:0"));
}

/// Holds a stream up until it is opened, or gives up after a while.
struct Gate {
  std::atomic<bool> open = false;
  std::atomic<bool> gave_up = false;

  static void hold(void* pointer) {
    auto& gate = *static_cast<Gate*>(pointer);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    while (!gate.open && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    gate.gave_up = !gate.open;
  }
};

TEST_F(OnGpu, WithAStatusArrayACallOnlyQueuesWorkOnTheCallersStream) {
  const Context callers({.device = Device::cuda(), .own_stream = true});
  auto* const stream = static_cast<cudaStream_t>(callers.stream());
  for (const Algorithm algorithm : {Algorithm::vendor, Algorithm::native}) {
    Context ctx({.device = callers.device(), .stream = stream, .algorithm = algorithm});
    const Tensor pinned = Tensor::pinned(ctx, DType::float64, on_host.layout());
    const Tensor a(ctx, DType::float64, on_host.shape());
    const Tensor product(ctx, DType::float64, on_host.shape());
    const Tensor status(ctx, DType::int32, Shape{});
    const auto queue_work = [&] {
      copy(ctx, pinned, a);
      inverse(ctx, a, a, {.status = status.view()});
      matmul(ctx, a, a, product);
      copy(ctx, product, pinned);
    };
    copy(ctx, on_host, pinned);
    queue_work();  // A first call may wait, while CUDA loads its code.
    ctx.synchronize();

    Gate gate;
    ASSERT_EQ(cudaLaunchHostFunc(stream, Gate::hold, &gate), cudaSuccess);
    queue_work();
    EXPECT_EQ(pinned.at<double>({0, 0}), 0.25);
    gate.open = true;
    ASSERT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
    EXPECT_FALSE(gate.gave_up) << name_of(algorithm);
    EXPECT_EQ(pinned.at<double>({0, 0}), 16);
  }
}

TEST_F(OnGpu, AWorkspaceThatGrowsOutlivesTheWorkQueuedOnIt) {
  Context ctx({.device = Device::cuda(), .own_stream = true});
  const Tensor a(ctx, DType::float64, Shape{1000, 2, 2});
  const Tensor status(ctx, DType::int32, Shape{1000});
  copy(ctx, on_host.broadcast_to(a.shape()), a);
  for (const Index count : {1, 10, 1000}) {
    const View part = a.view().slice(0, 0, count);
    inverse(ctx, part, part, {.status = status.view().slice(0, 0, count)});
  }
  for (const auto& [index, wanted] : {std::pair{0, 0.25}, {9, 4.0}, {999, 0.25}}) {
    copy(ctx, a.view().slice(0, index, index + 1), on_host.reshape({1, 2, 2}));
    EXPECT_EQ(values[3], wanted) << index;
  }
}

}  // namespace
}  // namespace shoal::test
