// Runs one block on the calling thread, with a fibre for each CUDA thread. A warp runs as far as it can alone, and the
// order of warps and of lanes keeps changing, which is what exposes a missing barrier.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <vector>

#include "driver/driver.h"
#include "driver/fibre.h"
#include "kernel/runtime.h"

EMULATOR_THREAD_LOCAL EmulatorIndex threadIdx, blockIdx, blockDim, gridDim;
EMULATOR_THREAD_LOCAL unsigned emulator_thread;
EMULATOR_THREAD_LOCAL unsigned char *emulator_dynamic_shared;

// From the ELF ABI: the calling thread's copy of a module's thread-local storage.
struct TlsIndex {
  size_t module, offset;
};
extern "C" void *__tls_get_addr(TlsIndex *index);

namespace {

constexpr unsigned LANES = 32, POLLS_PER_TURN = 16, VECTOR_BYTES = 16;
// Not a power of two, or the tops of all stacks would compete for one set of the processor's cache.
constexpr size_t STACK_BYTES = 128 * 1024 + 576;
constexpr size_t MAX_SHARED_BYTES = 256 * 1024;
constexpr unsigned GARBAGE_WORD = GARBAGE * 0x01010101U;

enum State { READY, WAITING, RETURNED };

struct Copy {
  void *to;
  const void *from;
};

struct Thread {
  Fibre fibre;
  State state;
  EmulatorCollective kind;
  const char *site;
  unsigned word, lane, result, polls;
  std::vector<Copy> copies;
};

struct Block {
  unsigned char *stacks = map_guarded(MAX_THREADS * STACK_BYTES), *shared = map_guarded(MAX_SHARED_BYTES);
  Fibre scheduler;
  Thread threads[MAX_THREADS];
  const Launch *launch;
  unsigned spinning_sweeps;
  bool warps_downwards, lanes_downwards, publishes_late;
};

EMULATOR_THREAD_LOCAL Block *block;

// Blocks are reused, as mapping their stacks costs more than most launches.
std::mutex spare_lock;
auto &spare_blocks = *new std::vector<Block *>;

Block *take_block() {
  std::lock_guard guard(spare_lock);
  if (spare_blocks.empty()) {
    auto *fresh = new Block;
    if (!fresh->stacks || !fresh->shared) die("no memory for another block");
    madvise(fresh->stacks, MAX_THREADS * STACK_BYTES, MADV_NOHUGEPAGE);
    return fresh;
  }
  Block *spare = spare_blocks.back();
  spare_blocks.pop_back();
  return spare;
}

Thread &self() { return block->threads[emulator_thread]; }

EmulatorIndex index_within(unsigned number, const EmulatorIndex &extents) {
  if (number < extents.x) return {number, 0, 0};
  return {number % extents.x, number / extents.x % extents.y, number / extents.x / extents.y};
}

void become(unsigned thread) {
  emulator_thread = thread;
  threadIdx = index_within(thread, blockDim);
}

void park(State state) {
  self().state = state;
  fibre_switch(&self().fibre, &block->scheduler);
}

void thread_main() {
  block->launch->entry(block->launch->arguments);
  park(RETURNED);
}

// The first of the threads that has not returned, if any, having checked that the others wait where it does.
const Thread *meeting(const Thread *threads, unsigned count, const char *group) {
  const Thread *first = nullptr;
  for (const Thread *thread = threads; thread < threads + count; thread++) {
    if (thread->state == RETURNED) continue;
    if (!first) first = thread;
    if (thread->site == first->site && thread->kind == first->kind) continue;
    become(thread - block->threads);
    die("the %s diverged: this thread waits at %s, another at %s", group, thread->site, first->site);
  }
  return first;
}

void finish_warp_collective(Thread *lanes, unsigned count, const Thread &first) {
  unsigned votes = 0;
  for (unsigned lane = 0; lane < count; lane++) {
    if (lanes[lane].state == RETURNED && first.kind != EMULATOR_WARP_BARRIER) {
      become(lanes + lane - block->threads);
      die("the warp diverged: this thread has returned, and another waits for it at %s", first.site);
    }
    votes |= unsigned(lanes[lane].word != 0) << lane;
  }
  for (Thread *thread = lanes; thread < lanes + count; thread++) {
    if (thread->state == RETURNED) continue;
    unsigned source = thread->lane % LANES;
    thread->result = first.kind != EMULATOR_SHUFFLE ? votes : source < count ? lanes[source].word : GARBAGE_WORD;
    thread->state = READY;
  }
}

// True once the warp has reached a block barrier or its end; false if it gives way because a lane is spinning.
bool run_warp(unsigned first_thread) {
  Thread *lanes = block->threads + first_thread;
  unsigned count = std::min(LANES, block->launch->threads - first_thread);
  for (;;) {
    bool spinning = false;
    for (unsigned turn = 0; turn < count; turn++) {
      unsigned lane = block->lanes_downwards ? count - 1 - turn : turn;
      if (lanes[lane].state != READY) continue;
      become(first_thread + lane);
      fibre_switch(&block->scheduler, &lanes[lane].fibre);
      spinning |= lanes[lane].state == READY;
    }
    if (spinning) return false;
    const Thread *first = meeting(lanes, count, "warp");
    if (!first || first->kind == EMULATOR_BLOCK_BARRIER) return true;
    finish_warp_collective(lanes, count, *first);
  }
}

void run_to_barrier(const std::function<void()> &stalled) {
  unsigned warps = (block->launch->threads + LANES - 1) / LANES;
  for (;;) {
    bool arrived = true;
    for (unsigned turn = 0; turn < warps; turn++)
      arrived &= run_warp((block->warps_downwards ? warps - 1 - turn : turn) * LANES);
    if (arrived) return;
    // A sweep or two may be all that another warp of this block needs.
    if (++block->spinning_sweeps % 3 == 0) stalled();
  }
}

// False if every thread has returned.
bool pass_barrier() {
  Thread *threads = block->threads, *end = threads + block->launch->threads;
  if (!meeting(threads, block->launch->threads, "block")) return false;
  bool any = std::any_of(threads, end, [](const Thread &thread) { return thread.state == WAITING && thread.word; });
  for (Thread *thread = threads; thread < end; thread++) {
    thread->result = any;
    if (thread->state == WAITING) thread->state = READY;
  }
  return true;
}

void prepare_shared_memory(const Launch &launch) {
  size_t bytes = (launch.dynamic_shared_bytes + VECTOR_BYTES - 1) / VECTOR_BYTES * VECTOR_BYTES;
  emulator_dynamic_shared = block->shared + MAX_SHARED_BYTES - bytes;
  memset(emulator_dynamic_shared, GARBAGE, bytes);
  TlsIndex statics = {launch.tls_module, 0};
  if (launch.static_shared_bytes) memset(__tls_get_addr(&statics), GARBAGE, launch.static_shared_bytes);
}

} // namespace

bool inside_block() { return block; }

void run_block(const Launch &launch, unsigned index, unsigned variant, const std::function<void()> &stalled) {
  block = take_block();
  block->launch = &launch;
  block->spinning_sweeps = 0;
  block->warps_downwards = variant & 1;
  block->lanes_downwards = variant & 2;
  block->publishes_late = launch.blocks > 1 && variant % 5 == 0;
  blockDim = {launch.block[0], launch.block[1], launch.block[2]};
  gridDim = {launch.grid[0], launch.grid[1], launch.grid[2]};
  blockIdx = index_within(index, gridDim);
  prepare_shared_memory(launch);
  for (unsigned i = 0; i < launch.threads; i++) {
    Thread &thread = block->threads[i];
    fibre_prepare(&thread.fibre, block->stacks + i * STACK_BYTES, STACK_BYTES, thread_main);
    thread.state = READY;
    thread.polls = 0;
    thread.copies.clear();
  }
  do {
    run_to_barrier(stalled);
    block->warps_downwards = !block->warps_downwards;
  } while (pass_barrier());
  std::lock_guard guard(spare_lock);
  spare_blocks.push_back(block);
  block = nullptr;
}

unsigned emulator_collective(EmulatorCollective kind, unsigned mask, unsigned word, unsigned lane, const char *site) {
  if (mask != ~0U) die("%s: only the full mask is emulated", site);
  Thread &thread = self();
  thread.kind = kind;
  thread.site = site;
  thread.word = word;
  thread.lane = lane;
  park(WAITING);
  return thread.result;
}

void emulator_poll() {
  if (++self().polls % POLLS_PER_TURN == 0) park(READY);
}

// Lets later blocks overtake this one, and so meet a word that is not there yet.
void emulator_publish() {
  if (block->publishes_late) usleep(50);
  block->publishes_late = false;
}

// Until the wait, the target holds neither its old bytes nor its new ones.
void emulator_copy_async(void *to, const void *from) {
  if (((size_t)to | (size_t)from) % VECTOR_BYTES) die("misaligned copy_async from %p to %p", from, to);
  memset(to, GARBAGE, VECTOR_BYTES);
  self().copies.push_back({to, from});
}

void emulator_copies_wait() {
  for (Copy copy : self().copies) memcpy(copy.to, copy.from, VECTOR_BYTES);
  self().copies.clear();
}
