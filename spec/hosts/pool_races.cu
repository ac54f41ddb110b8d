// On a real GPU: CUB's caching allocator hands a busy block to another stream, and gpulua_pool does not.
// An owner fills 4 MiB and queues a kernel that waits at a gate, then checks the block. Once the block is freed, a
// rival allocates 4 MiB and overwrites it. Build it with and without --default-stream per-thread.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cub/util_allocator.cuh>
#include <functional>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include "gpulua_pool.h"

namespace {

constexpr int WORDS = 1 << 20, BYTES = WORDS * sizeof(int), THREADS = 256, OWNERS_VALUE = 123, RIVALS_VALUE = 7;
// About two seconds. The gate opens by itself then, so nothing can hang.
constexpr long long PATIENCE_CYCLES = 4'000'000'000;

#define OK(call) require((int)(call), #call)

void require(int error, const char *call) {
  if (!error) return;
  std::printf("Bail out! %s gave %d (%s)\n", call, error, gpulua_error_message());
  std::fflush(stdout);
  std::_Exit(1);
}

// In host memory that the device can reach.
struct Gate {
  volatile int open, passed;
  volatile int spoiled[THREADS];
};
Gate *gate;

__global__ void fill(int *block, int value) {
  for (int i = threadIdx.x; i < WORDS; i += THREADS) block[i] = value;
}

__global__ void wait_then_check(const volatile int *block, Gate *at) {
  if (threadIdx.x == 0) {
    for (long long start = clock64(); !at->open && clock64() - start < PATIENCE_CYCLES;) __nanosleep(1000);
    at->passed = 1;
    __threadfence_system();
  }
  __syncthreads();
  int spoiled = 0;
  for (int i = threadIdx.x; i < WORDS; i += THREADS) spoiled += block[i] != OWNERS_VALUE;
  at->spoiled[threadIdx.x] = spoiled;
}

struct Allocator {
  std::function<void(void **, cudaStream_t)> allocate;
  std::function<void(void *)> free;

  int *filled(int value, cudaStream_t stream) const {
    void *block;
    allocate(&block, stream);
    fill<<<1, THREADS, 0, stream>>>((int *)block, value);
    OK(cudaGetLastError());
    OK(cudaStreamSynchronize(stream));
    return (int *)block;
  }
};

enum Handle { PER_THREAD, ZERO, LEGACY, CREATED, RETURNED };
enum Twist { OWNER_ENDS = 1, RIVAL_FREES = 2, DESTROYED_BEFORE_FREE = 4 };

struct Plot {
  const char *name;
  Handle owner, rival;
  int twists;
  bool cub_races; // where it does not, CUB is either safe or uses a dead handle, and is not run
};

const Plot plots[] = {
    {"two threads use cudaStreamPerThread", PER_THREAD, PER_THREAD, 0, true},
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    {"two threads use handle 0, the per-thread stream", ZERO, ZERO, 0, true},
#else
    {"the owner uses handle 0, the legacy stream", ZERO, CREATED, 0, false},
#endif
    {"the owner uses cudaStreamLegacy", LEGACY, CREATED, 0, false},
    {"another thread frees", PER_THREAD, CREATED, RIVAL_FREES, true},
    {"the owner has ended", PER_THREAD, PER_THREAD, OWNER_ENDS, true},
    {"another thread frees after the owner has ended", PER_THREAD, CREATED, OWNER_ENDS | RIVAL_FREES, true},
    {"a destroyed stream's address returns", CREATED, RETURNED, 0, true},
    {"the stream is destroyed before the free", CREATED, CREATED, DESTROYED_BEFORE_FREE, false},
};

cudaStream_t stream_for(Handle handle) {
  cudaStream_t stream = handle == PER_THREAD ? cudaStreamPerThread : handle == LEGACY ? cudaStreamLegacy : nullptr;
  if (handle == CREATED) OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

// Destroys the stream, and makes others until one has its address or hope runs out.
cudaStream_t successor_of(cudaStream_t stream) {
  OK(cudaStreamDestroy(stream));
  cudaStream_t made = stream_for(CREATED);
  for (int tries = 0; tries < 64 && made != stream; tries++) {
    OK(cudaStreamDestroy(made));
    made = stream_for(CREATED);
  }
  return made;
}

struct Outcome {
  const char *not_staged = nullptr; // why the driver left no race to run
  bool handed_over = false;         // while it was busy
  bool reused_later = false;
  int spoiled = 0;
};

Outcome stage(const Plot &plot, const Allocator &allocator) {
  Outcome outcome;
  gate->open = gate->passed = 0;
  cudaStream_t owners = stream_for(plot.owner), rivals = stream_for(plot.rival);
  int *owned;
  std::promise<void> queued, over;
  std::thread owner([&] {
    OK(cudaSetDevice(0));
    owned = allocator.filled(OWNERS_VALUE, owners);
    wait_then_check<<<1, THREADS, 0, owners>>>(owned, gate);
    OK(cudaGetLastError());
    if (plot.twists & DESTROYED_BEFORE_FREE) OK(cudaStreamDestroy(owners));
    if (!(plot.twists & RIVAL_FREES)) allocator.free(owned);
    queued.set_value();
    if (!(plot.twists & OWNER_ENDS)) over.get_future().wait();
  });
  queued.get_future().wait();
  if (plot.twists & OWNER_ENDS) owner.join();
  if (plot.rival == RETURNED && (rivals = successor_of(owners)) != owners)
    outcome.not_staged = "the driver keeps the address while the stream is busy";
  if (gate->passed) outcome.not_staged = "the driver waited for the owner's work";

  std::vector<int *> blocks;
  std::thread([&] {
    OK(cudaSetDevice(0));
    if (plot.twists & RIVAL_FREES) allocator.free(owned);
    // The later rounds give an event that misses the owner's work the time to be reached.
    for (int round = 0; round < 3; round++) {
      blocks.push_back(allocator.filled(RIVALS_VALUE, rivals));
      outcome.handed_over |= blocks.back() == owned && !gate->passed;
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }).join();
  if (gate->passed && !outcome.handed_over && !outcome.not_staged)
    outcome.not_staged = "the rival had to wait for the owner's work";

  gate->open = 1;
  OK(cudaDeviceSynchronize());
  over.set_value();
  if (owner.joinable()) owner.join();
  for (int count : gate->spoiled) outcome.spoiled += count;
  blocks.push_back(allocator.filled(RIVALS_VALUE, cudaStreamPerThread));
  outcome.reused_later = blocks.back() == owned;
  for (int *block : blocks) allocator.free(block);
  OK(cudaDeviceSynchronize());
  return outcome;
}

int passed, failed, skipped;

// In the Test Anything Protocol.
void report(bool good, const std::string &text, const char *skip = nullptr) {
  ++(skip ? skipped : good ? passed : failed);
  std::printf("%s %d - %s%s%s\n", good || skip ? "ok" : "not ok", passed + failed + skipped, skip ? "# SKIP " : "",
              text.c_str(), skip ? (std::string(" (") + skip + ")").c_str() : "");
  std::fflush(stdout);
}

std::string describe(const char *allocator, const Plot &plot, const Outcome &outcome) {
  return std::string(allocator) + ", " + plot.name + ": the busy block was " +
         (outcome.handed_over ? "handed over" : "kept") + ", " + std::to_string(outcome.spoiled) + " words spoiled";
}

void run_cub(const Plot &plot) {
  cub::CachingDeviceAllocator cub(2, 9, 30, 1 << 30);
  Outcome outcome =
      stage(plot, {[&](void **block, cudaStream_t stream) { OK(cub.DeviceAllocate(block, BYTES, stream)); },
                   [&](void *block) { OK(cub.DeviceFree(block)); }});
  report(outcome.spoiled > 0, describe("CUB races", plot, outcome), outcome.spoiled ? nullptr : outcome.not_staged);
}

void run_gpulua(const Plot &plot) {
  gpulua_pool *pool;
  OK(gpulua_pool_create(nullptr, &pool));
  auto allocate = [&](void **block, cudaStream_t stream) {
    OK(gpulua_pool_allocate(pool, GPULUA_CURRENT_DEVICE, BYTES, stream, block));
  };
  Outcome outcome = stage(plot, {allocate, [&](void *block) { OK(gpulua_pool_free(pool, block)); }});
  OK(gpulua_pool_destroy(pool));
  bool safe = !outcome.handed_over && !outcome.spoiled;
  report(safe && outcome.reused_later,
         describe("gpulua is safe", plot, outcome) + (outcome.reused_later ? ", reused later" : ", not reused later"),
         safe ? outcome.not_staged : nullptr);
}

void refuse_capture() {
  gpulua_pool *pool;
  void *block;
  cudaGraph_t graph;
  cudaStream_t stream = stream_for(CREATED);
  OK(gpulua_pool_create(nullptr, &pool));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  bool refused = gpulua_pool_allocate(pool, 0, BYTES, stream, &block) == GPULUA_INVALID;
  report(cudaStreamEndCapture(stream, &graph) == cudaSuccess && refused,
         "gpulua refuses a capture, and leaves it whole");
  OK(gpulua_pool_destroy(pool));
}

void run_all() {
  OK(cudaHostAlloc((void **)&gate, sizeof *gate, cudaHostAllocMapped));
  // Loading a kernel at its first launch could wait for the one at the gate.
  cudaFuncAttributes unused;
  OK(cudaFuncGetAttributes(&unused, fill));
  OK(cudaFuncGetAttributes(&unused, wait_then_check));
  for (const Plot &plot : plots) {
    if (plot.cub_races) run_cub(plot);
    run_gpulua(plot);
  }
  refuse_capture();
}

} // namespace

int main() {
  if (cudaError_t error = cudaSetDevice(0))
    report(true, "there is no GPU", cudaGetErrorString(error));
  else
    run_all();
  std::printf("1..%d\n%d passed, %d failed, %d skipped\n", passed + failed + skipped, passed, failed, skipped);
  return failed > 0;
}
