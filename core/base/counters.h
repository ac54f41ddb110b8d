// What the process has done since it started.
#pragma once

#include <stdint.h>

typedef enum {
  COUNTER_PASSES,     // passes over the data, checking passes included
  COUNTER_LAUNCHES,   // kernels launched, or jobs queued on the CPU
  COUNTER_COMPILES,   // kernels compiled
  COUNTER_CACHE_HITS, // kernels found in memory or on disk
  COUNTER_COUNT
} Counter;

void counter_bump(Counter counter);
uint64_t counter_read(Counter counter);
