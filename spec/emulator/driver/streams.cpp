// Streams, each a queue with a thread of its own, and events. As in the real driver, a handle is not an identity.
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "driver/driver.h"

// A graph is what a capturing stream was given, in order. Its executable form shares that.
struct CUgraph_st {
  std::vector<std::function<void()>> nodes;
  bool is_global;
};
struct CUgraphExec_st {
  std::shared_ptr<const CUgraph_st> graph;
};

namespace {

struct Queue {
  CUcontext context;
  unsigned long long id;
  std::deque<std::function<void()>> waiting;
  unsigned long long submitted = 0, finished = 0;
  bool destroyed = false;
  std::unique_ptr<CUgraph_st> capturing;
  std::condition_variable has_work, has_finished;
};

using Stream = std::shared_ptr<Queue>;

std::mutex lock;
// A destroyed stream stays here until its work is done.
auto &streams = *new std::set<Stream>;
auto &created = *new std::map<CUstream, Stream>;
auto &legacy = *new std::map<CUcontext, Stream>;
unsigned long long last_id;
std::atomic<long> live_events;

// A place in a stream's work. The members need the lock.
struct Position {
  Stream stream;
  unsigned long long count = 0;

  bool reached() const { return !stream || stream->finished >= count; }
  void await(std::unique_lock<std::mutex> &held) const {
    while (!reached()) stream->has_finished.wait(held);
  }
};

Position end_of(const Stream &stream) { return {stream, stream->submitted}; }

void serve(const Stream &stream) {
  std::unique_lock held(lock);
  for (;;) {
    stream->has_work.wait(held, [&] { return !stream->waiting.empty() || stream->destroyed; });
    if (stream->waiting.empty()) break;
    std::function<void()> work = std::move(stream->waiting.front());
    stream->waiting.pop_front();
    held.unlock();
    work();
    work = nullptr;
    held.lock();
    stream->finished++;
    stream->has_finished.notify_all();
  }
  streams.erase(stream);
}

// ---- Called with the lock ----

void destroy(const Stream &stream) {
  stream->destroyed = true;
  stream->has_work.notify_one();
}

Stream open(CUcontext context) {
  auto stream = std::make_shared<Queue>();
  stream->context = context;
  stream->id = ++last_id;
  streams.insert(stream);
  start_thread([stream] { serve(stream); });
  return stream;
}

// A thread's default streams end with it, and their work runs on.
struct PerThread {
  std::map<CUcontext, Stream> streams;
  ~PerThread() {
    // The main thread also ends in the child of a fork, where the lock may be held for ever.
    if (gettid() == getpid()) return;
    std::lock_guard guard(lock);
    for (const auto &entry : streams) destroy(entry.second);
  }
};
thread_local PerThread per_thread;

CUresult find(CUstream handle, Stream *stream) {
  if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) {
    if (!created.count(handle)) return CUDA_ERROR_INVALID_HANDLE;
    *stream = created[handle];
    return CUDA_SUCCESS;
  }
  CUcontext context;
  CHECK(current_context(&context));
  Stream &own = (handle == CU_STREAM_PER_THREAD ? per_thread.streams : legacy)[context];
  if (!own) own = open(context);
  *stream = own;
  return CUDA_SUCCESS;
}

std::vector<Position> ends_of(CUcontext context) {
  std::vector<Position> ends;
  for (const Stream &stream : streams)
    if (stream->context == context) ends.push_back(end_of(stream));
  return ends;
}

// Takes the lock, and declares `held` and the `stream` that the handle names.
#define FIND(handle)           \
  std::unique_lock held(lock); \
  Stream stream;               \
  CHECK(find(handle, &stream))

} // namespace

struct CUevent_st {
  CUcontext context;
  std::vector<Position> recorded;
};

void start_thread(std::function<void()> work) {
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  std::thread(std::move(work)).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

CUresult check_stream(CUstream handle) {
  CUcontext context;
  CHECK(current_context(&context));
  FIND(handle);
  return stream->context == context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

void enqueue(CUstream handle, std::function<void()> work) {
  std::lock_guard guard(lock);
  Stream stream;
  if (find(handle, &stream)) die("a stream was destroyed during a call that uses it");
  if (stream->capturing) return stream->capturing->nodes.push_back(std::move(work));
  stream->waiting.push_back(std::move(work));
  stream->submitted++;
  stream->has_work.notify_one();
}

void drain_context(CUcontext context) {
  std::unique_lock held(lock);
  for (const Position &end : ends_of(context)) end.await(held);
}

// The handle is the lowest that is free, so a destroyed stream's returns at once, even while its work runs.
CUresult cuStreamCreate(CUstream *handle, unsigned) {
  CUcontext context;
  CHECK(current_context(&context));
  std::lock_guard guard(lock);
  uintptr_t address = 0x100;
  while (created.count((CUstream)address)) address += 0x100;
  created[ *handle = (CUstream)address] = open(context);
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream handle) {
  FIND(handle);
  if (!created.erase(handle)) return CUDA_ERROR_INVALID_HANDLE;
  destroy(stream);
  return CUDA_SUCCESS;
}

extern "C" CUresult cuStreamGetId(CUstream handle, unsigned long long *id) {
  FIND(handle);
  *id = stream->id;
  return stream->capturing ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext *context) {
  FIND(handle);
  *context = stream->context;
  return CUDA_SUCCESS;
}

static std::atomic<int> global_captures;
static thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

void check_capture_mode(const char *call) {
  if (global_captures && capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL) die("%s spoils a capture", call);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  FIND(handle);
  if (stream->capturing) return CUDA_ERROR_ILLEGAL_STATE;
  stream->capturing = std::make_unique<CUgraph_st>();
  global_captures += stream->capturing->is_global = mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
  FIND(handle);
  *graph = stream->capturing.release();
  if (*graph) global_captures -= (*graph)->is_global;
  return *graph ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_STATE;
}

CUresult cuGraphDestroy(CUgraph graph) {
  delete graph;
  return graph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long) {
  *executable = new CUgraphExec_st{std::make_shared<const CUgraph_st>(*graph)};
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  delete executable;
  return executable ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
  CUstreamCaptureStatus capture;
  CHECK(check_stream(handle));
  CHECK(cuStreamIsCapturing(handle, &capture));
  if (capture) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  enqueue(handle, [graph = executable->graph] {
    for (const auto &node : graph->nodes) node();
  });
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status) {
  FIND(handle);
  *status = stream->capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream handle) {
  check_capture_mode(__func__);
  FIND(handle);
  if (stream->capturing) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  return end_of(stream).reached() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamSynchronize(CUstream handle) {
  check_capture_mode(__func__);
  FIND(handle);
  if (stream->capturing) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  end_of(stream).await(held);
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned) {
  FIND(handle);
  std::vector<Position> positions = event->recorded;
  held.unlock();
  enqueue(handle, [positions] {
    std::unique_lock waiting(lock);
    for (const Position &position : positions) position.await(waiting);
  });
  return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void *data) {
  CHECK(check_stream(handle));
  enqueue(handle, [=] { function(data); });
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned) {
  CUcontext context;
  CHECK(current_context(&context));
  *event = new CUevent_st{context, {}};
  live_events++;
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  if (event) live_events--;
  delete event;
  return event ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  FIND(handle);
  if (stream->capturing) die("an event is recorded within a capture, and so could never be waited for");
  if (event->context != stream->context) return CUDA_ERROR_INVALID_HANDLE;
  event->recorded = {end_of(stream)};
  return CUDA_SUCCESS;
}

extern "C" CUresult cuCtxRecordEvent(CUcontext context, CUevent event) {
  std::lock_guard guard(lock);
  if (event->context != context) return CUDA_ERROR_INVALID_HANDLE;
  event->recorded = ends_of(context);
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  check_capture_mode(__func__);
  std::lock_guard guard(lock);
  for (const Position &position : event->recorded)
    if (!position.reached()) return CUDA_ERROR_NOT_READY;
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
  check_capture_mode(__func__);
  std::unique_lock held(lock);
  std::vector<Position> positions = event->recorded;
  for (const Position &position : positions) position.await(held);
  return CUDA_SUCCESS;
}

// For specs that look for leaks.
extern "C" void emulator_count_objects(long *stream_count, long *event_count) {
  std::lock_guard guard(lock);
  *stream_count = static_cast<long>(streams.size());
  *event_count = live_events;
}
