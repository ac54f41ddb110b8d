// Working memory that is too large for a host thread's stack, and needed too often to allocate each time.
#pragma once

#include <stddef.h>

typedef enum { THREAD_PLAN, THREAD_KERNEL_KEY, THREAD_MEMORY_COUNT } ThreadMemory;

// Uninitialised, the same at each call on one thread, and freed when that ends. `bytes` never varies for one use.
// NULL if there is no memory.
void *thread_memory(ThreadMemory use, size_t bytes);
