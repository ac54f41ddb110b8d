#include "binding/runtime/ranges.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool ranges_are_on;

// Some packagings of the Toolkit keep NVTX apart.
#if GPULUA_HAS_CUDA && __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

// Profilers name their library there, and NVTX loads it.
static void look_for_profiler(void) { ranges_are_on = secure_getenv("NVTX_INJECTION64_PATH"); }

void ranges_prepare(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, look_for_profiler);
}

void range_open(const char *operation, const char *place) {
  char name[256];
  int length = *place ? (int)(strlen(place) - strlen(": ")) : 0;
  (void)snprintf(name, sizeof name, "%s%s%.*s", operation, length ? " at " : "", length, place);
  nvtxRangePushA(name);
}

void range_close(void) { nvtxRangePop(); }

#else

void ranges_prepare(void) {}
void range_open(const char *operation, const char *place) { (void)operation, (void)place; }
void range_close(void) {}

#endif
