// NVTX ranges, by which a profiler shows the script's calls.
#pragma once

#include <stdbool.h>

// Whether the process runs under a profiler. It is set by ranges_prepare, which comes before any call.
extern bool ranges_are_on;
void ranges_prepare(void);

// `place` is as describe_place writes it.
void range_open(const char *operation, const char *place);
void range_close(void);
