// What any layer needs to be safe and quick on a host's threads.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

// ---- Noticing that the process is exiting under our threads ----

// From a thread that starts others which may outlive its call to exit().
void exit_guard_install(void);

// Whether another thread is running the exit handlers, after which the driver may fail any call.
bool exit_is_under_way(void);

// ---- Working memory that is too large for a host thread's stack, and needed too often to allocate each time ----

typedef enum { THREAD_PLAN, THREAD_KERNEL_KEY, THREAD_RECENT_LAYOUTS, THREAD_MEMORY_COUNT } ThreadMemory;

// Zeros at first, the same at each call on one thread, and freed when that ends. `bytes` never varies for one use.
// NULL if there is no memory.
void *thread_memory(ThreadMemory use, size_t bytes);

// ---- Work in parts, for layers that have no threads of their own ----

// As cpu_share. NULL stands for the caller's thread alone.
typedef void (*Sharer)(int wanted, void (*work)(void *data, int worker), void *data);

// Starts the parts in their order, the first on the caller's thread, and none after a failure. As on one thread, the
// status and message are those of the first that fails, and all before it are done.
Status share_parts(Sharer share, int count, Status (*work)(void *data, int part), void *data);

// ---- Reference counts ----

// For what can be found only through a counted reference. True for the last, whose holder is alone, and so is spared
// the locked instruction, which costs as much as a malloc.
static inline bool drop_reference(atomic_int *references) {
  return atomic_load_explicit(references, memory_order_acquire) == 1 ||
         atomic_fetch_sub_explicit(references, 1, memory_order_acq_rel) == 1;
}

// The same for what a holder may also make findable, by retain_if_alive. Its count must then reach zero.
static inline bool drop_findable_reference(atomic_int *references, const atomic_bool *findable) {
  return (atomic_load_explicit(references, memory_order_acquire) == 1 && !*findable) ||
         atomic_fetch_sub_explicit(references, 1, memory_order_acq_rel) == 1;
}

// Fails for what another thread is destroying.
static inline bool retain_if_alive(atomic_int *references) {
  int seen = atomic_load(references);
  while (seen > 0)
    if (atomic_compare_exchange_weak(references, &seen, seen + 1)) return true;
  return false;
}
