#include "allocators.cuh"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cub/util_allocator.cuh>
#include <set>
#include <thread>
#include <vector>

#include "gpulua_pool.h"

namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t BYTES = 1 << 20;
constexpr int WARMING_PAIRS = 1000;

struct Worker {
  Clock::time_point start, end;
  void *last_block = nullptr;
  bool failed = false;
};

// Spins, so that all leave together.
void meet(std::atomic<int> &absent) {
  for (absent--; absent;) std::this_thread::yield();
}

// `allocate` and `release` give 0 for success.
template <class Allocate, class Release>
const char *time_pairs(int threads, int pairs, double *seconds, Allocate allocate, Release release) {
  int device;
  if (cudaGetDevice(&device)) return "there is no device";
  std::vector<Worker> workers(threads);
  std::atomic<int> holding(threads), warming(threads), working(threads);
  auto work = [&](Worker &worker) {
    cudaStream_t stream = nullptr;
    void *block = nullptr;
    bool failed = cudaSetDevice(device) || cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    // All hold a block at once, so that the cache has one for each.
    failed = failed || allocate(&block, stream);
    meet(holding);
    failed = failed || release(block);
    for (int i = 0; i < WARMING_PAIRS && !failed; i++) failed = allocate(&block, stream) || release(block);
    meet(warming);
    worker.start = Clock::now();
    for (int i = 0; i < pairs && !failed; i++) failed = allocate(&block, stream) || release(block);
    worker.end = Clock::now();
    failed = failed || allocate(&worker.last_block, stream) || cudaMemsetAsync(worker.last_block, 0, BYTES, stream);
    meet(working);
    worker.failed = failed || release(worker.last_block) || cudaStreamSynchronize(stream) || cudaStreamDestroy(stream);
  };
  std::vector<std::thread> running;
  for (Worker &worker : workers) running.emplace_back(work, std::ref(worker));
  for (std::thread &thread : running) thread.join();

  std::set<void *> blocks;
  Clock::time_point start = workers[0].start, end = workers[0].end;
  for (const Worker &worker : workers) {
    if (worker.failed) return "a call failed";
    if (!blocks.insert(worker.last_block).second) return "two threads held one block";
    start = std::min(start, worker.start), end = std::max(end, worker.end);
  }
  *seconds = std::chrono::duration<double>(end - start).count();
  return nullptr;
}

} // namespace

const char *time_allocator(Allocator allocator, int threads, int pairs, double *seconds) {
  if (allocator == Allocator::cub) {
    cub::CachingDeviceAllocator cub(2, 9, 30, 1 << 30);
    return time_pairs(
        threads, pairs, seconds,
        [&](void **block, cudaStream_t stream) { return cub.DeviceAllocate(block, BYTES, stream); },
        [&](void *block) { return cub.DeviceFree(block); });
  }
  gpulua_pool *pool;
  if (gpulua_pool_create(nullptr, &pool)) return gpulua_error_message();
  const char *failure = time_pairs(
      threads, pairs, seconds,
      [&](void **block, cudaStream_t stream) {
        return gpulua_pool_allocate(pool, GPULUA_CURRENT_DEVICE, BYTES, stream, block);
      },
      [&](void *block) { return gpulua_pool_free(pool, block); });
  return gpulua_pool_destroy(pool) && !failure ? gpulua_error_message() : failure;
}
