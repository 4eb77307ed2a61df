// Runs kernels one block at a time, with a fiber for each thread. A thread runs as far ahead of the
// others as its barriers allow, and the order flips from block to block, so a missing barrier
// shows.

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <map>
#include <span>
#include <vector>

#include "tests/simulated/device.hpp"
#include "tests/simulated/kernel_language.hpp"

// NOLINTBEGIN(readability-identifier-naming)
uint3 threadIdx;
uint3 blockIdx;
dim3 blockDim;
dim3 gridDim;
// NOLINTEND(readability-identifier-naming)

namespace shoal::cuda {
thread_local double2 dynamic_shared_memory[simulated::kSharedMemory / sizeof(double2)];
}

namespace shoal::simulated {
namespace {

constexpr unsigned kWarp = 32;
constexpr std::size_t kStackBytes = 256 << 10;

enum class State : std::uint8_t { ready, in_shuffle, in_vote, at_warp_barrier, at_barrier, ended };

struct Copy {
  void* to;
  const void* from;
  std::size_t bytes;
};

struct Thread {
  boost::context::fiber fiber;
  boost::context::fiber scheduler;
  State state = State::ended;
  /// What it brings to a shuffle or a vote, and then what it takes away.
  std::uint64_t word = 0;
  unsigned source = 0;
  std::vector<Copy> copies;
  std::size_t committed = 0;
};

// The fibers loop for good, so they are never destroyed.
auto& threads = *new std::array<Thread, 1024>;
auto& shared_limits = *new std::map<std::pair<int, const void*>, std::size_t>;
const std::function<void()>* thread_body = nullptr;
bool backwards = false;
bool block_voted = false;

Thread& self() { return threads[threadIdx.x]; }

// Inlined, since every return that follows a switch of stacks is mispredicted.
[[gnu::always_inline]] inline void suspend(State state) {
  Thread& thread = self();
  thread.state = state;
  thread.scheduler = std::move(thread.scheduler).resume();
}

void resume(Thread& thread) {
  using boost::context::fiber;
  threadIdx = {static_cast<unsigned>(&thread - threads.data()), 0, 0};
  if (!thread.fiber) {
    thread.fiber = fiber(std::allocator_arg, boost::context::protected_fixedsize_stack(kStackBytes),
                         [&thread](fiber&& scheduler) -> fiber {
                           thread.scheduler = std::move(scheduler);
                           while (true) {
                             (*thread_body)();
                             require(thread.copies.empty(), "a thread never waited for its copies");
                             suspend(State::ended);
                           }
                         });
  }
  thread.fiber = std::move(thread.fiber).resume();
}

/// Runs a warp until it has ended or waits for its block.
void run_warp(std::span<Thread> lanes) {
  while (true) {
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      Thread& lane = lanes[backwards ? lanes.size() - 1 - i : i];
      if (lane.state == State::ready) resume(lane);
    }
    const State state = std::ranges::min_element(lanes, {}, &Thread::state)->state;
    if (state >= State::at_barrier) return;
    require(lanes.size() == kWarp && std::ranges::count(lanes, state, &Thread::state) == kWarp,
            "not all 32 lanes came to the same shuffle, vote or warp barrier");
    std::array<std::uint64_t, kWarp> words{};
    std::ranges::transform(lanes, words.begin(), &Thread::word);
    std::uint64_t ballot = 0;
    for (unsigned i = 0; state == State::in_vote && i < kWarp; ++i) ballot |= words[i] << i;
    for (Thread& lane : lanes) {
      lane.word = state == State::in_shuffle ? words[lane.source] : ballot;
      lane.state = State::ready;
    }
  }
}

void run_block(std::span<Thread> block) {
  const std::size_t warps = (block.size() + kWarp - 1) / kWarp;
  backwards = !backwards;
  std::size_t waiting = 0;
  do {
    for (Thread& thread : block) thread.state = State::ready;
    for (std::size_t i = 0; i < warps; ++i) {
      const std::size_t first = (backwards ? warps - 1 - i : i) * kWarp;
      run_warp(block.subspan(first, std::min<std::size_t>(kWarp, block.size() - first)));
    }
    waiting = std::ranges::count(block, State::at_barrier, &Thread::state);
    require(waiting == 0 || waiting == block.size(), "not all threads came to __syncthreads");
    block_voted = std::ranges::count(block, 1U, &Thread::word) > 0;
  } while (waiting > 0);
}

void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& body) {
  auto* const shared = reinterpret_cast<char*>(cuda::dynamic_shared_memory);
  // A guard after the bytes asked for catches writes even without AddressSanitizer.
  const std::span guard(shared + config.dynamicSmemBytes,
                        std::min<std::size_t>(4096, kSharedMemory - config.dynamicSmemBytes));
  std::ranges::fill(guard, 'x');
  ASAN_POISON_MEMORY_REGION(guard.data(), guard.size());
  thread_body = &body;
  gridDim = config.gridDim;
  blockDim = config.blockDim;
  for (blockIdx = {0, 0, 0}; blockIdx.x < gridDim.x; ++blockIdx.x) {
    std::memset(shared, 0xff, config.dynamicSmemBytes);
    run_block({threads.data(), blockDim.x});
  }
  ASAN_UNPOISON_MEMORY_REGION(guard.data(), guard.size());
  require(std::ranges::count(guard, 'x') == std::ssize(guard), "shared memory was overrun");
}

[[gnu::always_inline]] inline std::uint64_t meet_warp(State state, unsigned mask,
                                                      std::uint64_t word) {
  require(mask == 0xffffffff, "only whole warps are simulated");
  self().word = word;
  suspend(state);
  return self().word;
}

}  // namespace

cudaError_t allow_shared_memory(const void* kernel, int bytes) {
  const auto guard = lock();
  require(bytes <= kSharedMemory, "a kernel asked for more shared memory than there is");
  shared_limits[{current_device(), kernel}] = bytes;
  return cudaSuccess;
}

cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel, int most_threads,
                   std::function<void()> thread) {
  const auto guard = lock();
  require(config.gridDim.x >= 1 && config.gridDim.x < 1U << 31, "the grid is empty or too large");
  require(
      config.blockDim.x >= 1 && static_cast<int>(config.blockDim.x) <= std::min(most_threads, 1024),
      "the block is empty or too large");
  require(config.dynamicSmemBytes <=
              std::max<std::size_t>(48 << 10, shared_limits[{current_device(), kernel}]),
          "more than 48 KiB of shared memory must be asked for first");
  enqueue(config.stream, [config, thread = std::move(thread)] { run_grid(config, thread); });
  return cudaSuccess;
}

std::uint64_t shuffle_word(unsigned mask, std::uint64_t word, unsigned source) {
  require(source < kWarp, "a shuffle names a lane outside its warp");
  self().source = source;
  return meet_warp(State::in_shuffle, mask, word);
}

}  // namespace shoal::simulated

using namespace shoal::simulated;

// NOLINTBEGIN(readability-identifier-naming)

void __syncthreads() { suspend(State::at_barrier); }
void __syncwarp(unsigned mask) { meet_warp(State::at_warp_barrier, mask, 0); }

int __syncthreads_or(int condition) {
  self().word = condition != 0 ? 1 : 0;
  suspend(State::at_barrier);
  return block_voted ? 1 : 0;
}

unsigned __ballot_sync(unsigned mask, int condition) {
  return static_cast<unsigned>(meet_warp(State::in_vote, mask, condition != 0 ? 1 : 0));
}

void __pipeline_memcpy_async(void* to, const void* from, std::size_t bytes) {
  const auto addresses =
      reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from);
  require((bytes == 4 || bytes == 8 || bytes == 16) && (addresses & (bytes - 1)) == 0,
          "an asynchronous copy is 4, 8 or 16 aligned bytes");
  self().copies.push_back({to, from, bytes});
}

void __pipeline_commit() { self().committed = self().copies.size(); }

void __pipeline_wait_prior(std::size_t pending) {
  require(pending == 0 && self().committed == self().copies.size(),
          "copies were left out of a wait");
  for (const Copy& copy : self().copies) std::memcpy(copy.to, copy.from, copy.bytes);
  self().copies.clear();
  self().committed = 0;
}

// NOLINTEND(readability-identifier-naming)
