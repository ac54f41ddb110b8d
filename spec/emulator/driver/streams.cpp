// Streams, each a queue with a thread of its own, and events.
#include <condition_variable>
#include <csignal>
#include <deque>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "driver/driver.h"

struct CUstream_st : std::enable_shared_from_this<CUstream_st> {
  CUcontext context;
  unsigned long long id;
  std::deque<std::function<void()>> waiting;
  unsigned long long submitted = 0, finished = 0;
  bool destroyed = false;
  std::condition_variable has_work, has_finished;
};

namespace {

std::mutex lock;
// A destroyed stream stays here until its work is done.
auto &streams = *new std::set<CUstream>;
unsigned long long last_id;

// A place in a stream's work. The members need the lock.
struct Position {
  std::shared_ptr<CUstream_st> stream;
  unsigned long long count = 0;

  bool reached() const { return !stream || stream->finished >= count; }
  void await(std::unique_lock<std::mutex> &held) const {
    while (!reached()) stream->has_finished.wait(held);
  }
};

Position end_of(CUstream stream) { return {stream->shared_from_this(), stream->submitted}; }

CUresult check_exists(CUstream stream) {
  return streams.count(stream) && !stream->destroyed ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

void serve(CUstream stream) {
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

} // namespace

struct CUevent_st {
  CUcontext context;
  Position recorded;
};

void start_thread(std::function<void()> work) {
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  std::thread(std::move(work)).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

CUresult check_stream(CUstream stream) {
  CUcontext context;
  CHECK(current_context(&context));
  std::lock_guard guard(lock);
  CHECK(check_exists(stream));
  return stream->context == context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

void enqueue(CUstream stream, std::function<void()> work) {
  std::lock_guard guard(lock);
  stream->waiting.push_back(std::move(work));
  stream->submitted++;
  stream->has_work.notify_one();
}

void drain_context(CUcontext context) {
  std::unique_lock held(lock);
  std::vector<Position> ends;
  for (CUstream stream : streams)
    if (stream->context == context) ends.push_back(end_of(stream));
  for (const Position &end : ends) end.await(held);
}

CUresult cuStreamCreate(CUstream *created, unsigned) {
  auto stream = std::make_shared<CUstream_st>();
  CHECK(current_context(&stream->context));
  std::lock_guard guard(lock);
  stream->id = ++last_id;
  streams.insert(*created = stream.get());
  start_thread([stream] { serve(stream.get()); });
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  std::lock_guard guard(lock);
  CHECK(check_exists(stream));
  stream->destroyed = true;
  stream->has_work.notify_one();
  return CUDA_SUCCESS;
}

extern "C" CUresult cuStreamGetId(CUstream stream, unsigned long long *id) {
  std::lock_guard guard(lock);
  CHECK(check_exists(stream));
  *id = stream->id;
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
  std::lock_guard guard(lock);
  CHECK(check_exists(stream));
  return end_of(stream).reached() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamSynchronize(CUstream stream) {
  std::unique_lock held(lock);
  CHECK(check_exists(stream));
  end_of(stream).await(held);
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  std::unique_lock held(lock);
  CHECK(check_exists(stream));
  Position position = event->recorded;
  held.unlock();
  enqueue(stream, [position] {
    std::unique_lock waiting(lock);
    position.await(waiting);
  });
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned) {
  CUcontext context;
  CHECK(current_context(&context));
  *event = new CUevent_st{context, {}};
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  delete event;
  return event ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  std::lock_guard guard(lock);
  CHECK(check_exists(stream));
  if (event->context != stream->context) return CUDA_ERROR_INVALID_HANDLE;
  event->recorded = end_of(stream);
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  std::lock_guard guard(lock);
  return event->recorded.reached() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
  std::unique_lock held(lock);
  Position position = event->recorded;
  position.await(held);
  return CUDA_SUCCESS;
}
