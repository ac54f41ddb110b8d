// What the parts of the stand-in driver share. Nothing global has a destructor, since work may run on during exit.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <functional>

#define CHECK(call)                \
  do {                             \
    CUresult checked_ = (call);    \
    if (checked_) return checked_; \
  } while (0)

// Fills memory that nothing has written. It is large as any number type, so that it cannot hide in a sum.
constexpr unsigned char GARBAGE = 0xDB;
constexpr unsigned MAX_THREADS = 1024;

// A device, which is also its primary context.
struct CUctx_st {
  const char *model;
  int capability, processors;
  size_t memory_bytes, l2_bytes;
  size_t shared_by_default, shared_per_block, shared_per_processor;
};

// ---- devices.cpp ----

CUresult current_context(CUcontext *context);
CUdevice ordinal_of(CUcontext context);

// ---- memory.cpp ----

// Memory that ends where an inaccessible page begins, and follows another.
unsigned char *map_guarded(size_t bytes);

// ---- streams.cpp ----

// These take the default streams' handles too. The first fails unless the stream exists in the current context.
CUresult check_stream(CUstream stream);
void enqueue(CUstream stream, std::function<void()> work);
// For the calls that CUDA refuses during a capture in global mode, unless the thread is in relaxed mode.
void check_capture_mode(const char *call);
void drain_context(CUcontext context);
// Detached, and deaf to the process's signals.
void start_thread(std::function<void()> work);

// ---- grid.cpp, block.cpp ----

struct Launch {
  void (*entry)(void *arguments);
  void *arguments;
  unsigned blocks, threads;
  size_t dynamic_shared_bytes, static_shared_bytes;
  size_t tls_module; // whose thread-local storage is the static shared memory
  unsigned grid[3], block[3];
};

void run_grid(const Launch &launch);
// `variant` chooses among the orders in which threads may run. `stalled` is called when all are waiting on others.
void run_block(const Launch &launch, unsigned index, unsigned variant, const std::function<void()> &stalled);
bool inside_block();

// ---- faults.cpp ----

// Prints the message, with the block and thread if any, and aborts.
[[noreturn]] void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
void explain_kernel_crashes();
