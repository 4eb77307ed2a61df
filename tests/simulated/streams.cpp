// The runtime's calls about streams and events. Work runs only when it is waited for or asked
// about.

#include <deque>
#include <list>
#include <map>
#include <thread>

#include "tests/simulated/device.hpp"

// NOLINTBEGIN(readability-identifier-naming): the runtime's opaque types

struct CUstream_st {
  int device = shoal::simulated::current_device();
  bool destroyed = false;
  std::deque<std::function<bool()>> waiting;
  std::size_t finished = 0;

  [[nodiscard]] std::size_t queued() const { return finished + waiting.size(); }
};

struct CUevent_st {
  cudaStream_t stream = nullptr;
  std::size_t position = 0;
};

// NOLINTEND(readability-identifier-naming)

namespace shoal::simulated {
namespace {

// Never destroyed, so that a late use is caught.
auto& streams = *new std::list<CUstream_st>;
auto& default_streams = *new std::map<int, cudaStream_t>;

cudaStream_t resolve(cudaStream_t stream) {
  const int device = current_device();
  if (stream == nullptr) {
    cudaStream_t& own = default_streams[device];
    if (own == nullptr) own = &streams.emplace_back();
    return own;
  }
  require(!stream->destroyed, "a stream was used after it was destroyed");
  return stream;
}

/// Runs what can run before `mark`, and returns whether that was all of it.
bool reach(const CUevent_st& mark) {
  const auto guard = lock();
  CUstream_st* const stream = mark.stream;
  if (stream == nullptr || stream->finished >= mark.position) return true;
  const DeviceAccess access;
  while (stream->finished < mark.position && stream->waiting.front()()) {
    stream->waiting.pop_front();
    ++stream->finished;
  }
  return stream->finished >= mark.position;
}

CUevent_st end_of(cudaStream_t stream) {
  const auto guard = lock();
  return {resolve(stream), resolve(stream)->queued()};
}

cudaError_t wait_until(const std::function<bool()>& done) {
  while (!done()) std::this_thread::yield();
  return cudaSuccess;
}

}  // namespace

void enqueue_until(cudaStream_t stream, std::function<bool()> attempt) {
  const auto guard = lock();
  require(resolve(stream)->device == current_device(), "the stream is not on the current GPU");
  resolve(stream)->waiting.push_back(std::move(attempt));
}

void enqueue(cudaStream_t stream, std::function<void()> work) {
  enqueue_until(stream, [work = std::move(work)] {
    work();
    return true;
  });
}

}  // namespace shoal::simulated

using namespace shoal::simulated;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  const auto guard = lock();
  *stream = &streams.emplace_back();
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const auto guard = lock();
  resolve(stream)->destroyed = true;
  return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return reach(end_of(stream)) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return wait_until([end = end_of(stream)] { return reach(end); });
}

cudaError_t cudaDeviceSynchronize() {
  current_device();
  return wait_until([] {
    const auto guard = lock();
    bool done = true;
    for (CUstream_st& stream : streams) done &= reach({&stream, stream.queued()});
    return done;
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* argument) {
  enqueue(stream, [=] { function(argument); });
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  current_device();
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  *event = end_of(stream);
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return reach(*event) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return wait_until([=] { return reach(*event); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  enqueue_until(stream, [mark = *event] { return reach(mark); });
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
