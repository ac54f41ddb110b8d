// What the process has done since it started, the memory that it may have, and a clock.
#pragma once

#include <stdint.h>
#include <time.h>

typedef enum {
  COUNTER_PASSES,      // passes over the data, checking passes included
  COUNTER_LAUNCHES,    // kernels launched, or jobs queued on the CPU
  COUNTER_COMPILES,    // kernels compiled
  COUNTER_CACHE_HITS,  // kernels found in memory or on disk
  COUNTER_INTERPRETED, // passes that a GPU ran without a kernel of their own
  COUNTER_COUNT
} Counter;

void counter_bump(Counter counter);
uint64_t counter_read(Counter counter);

// The machine's, or less under a limit on the process or its container.
size_t host_memory_bytes(void);

static inline double clock_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
