#include "memory/bins.h"

enum { SMALLEST_STEP = 256, STEPS_PER_DOUBLING = 8 };

static size_t round_finely(size_t bytes) {
  if (bytes <= SMALLEST_STEP) return SMALLEST_STEP;
  size_t step = ((size_t)1 << (63 - __builtin_clzll(bytes))) / STEPS_PER_DOUBLING;
  if (step < SMALLEST_STEP) step = SMALLEST_STEP;
  // Past the last multiple of the step this wraps to 0.
  return (bytes + step - 1) & ~(step - 1);
}

size_t bins_round(const PoolSettings *settings, size_t bytes) {
  if (settings->bin_growth == 0) return round_finely(bytes);
  size_t size = 1;
  for (unsigned bin = 0; bin < settings->min_bin || size < bytes; bin++)
    if (bin == settings->max_bin || __builtin_mul_overflow(size, settings->bin_growth, &size)) return 0;
  return size;
}

Status bins_check(const PoolSettings *settings) {
  if (settings->bin_growth == 1)
    return FAIL(STATUS_INVALID, "bin_growth must be at least 2, or 0 for the default bins");
  if (settings->min_bin > settings->max_bin)
    return FAIL(STATUS_INVALID, "min_bin (%u) is above max_bin (%u)", settings->min_bin, settings->max_bin);
  if (bins_round(settings, 1) == 0)
    return FAIL(STATUS_INVALID, "min_bin is too large: %u^%u bytes", settings->bin_growth, settings->min_bin);
  return STATUS_OK;
}
