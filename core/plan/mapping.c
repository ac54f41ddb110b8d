#include "plan/mapping.h"

Mapping mapping_whole(int64_t length, Value base, Value guard) {
  return (Mapping){.end = length, .step = 1, .extent = length, .base = base, .guard = guard};
}

static int64_t wrapping(int64_t start, int64_t count, int64_t step) {
  return (int64_t)((uint64_t)start + (uint64_t)count * (uint64_t)step);
}

int64_t mapping_origin(const Mapping *mapping) { return wrapping(mapping->first, -mapping->begin, mapping->step); }

int64_t mapping_threshold(const Mapping *mapping, int64_t bound) {
  int64_t count = mapping->end - mapping->begin, gap = bound - mapping->first, taken;
  if (mapping->step > 0)
    taken = gap > 0 ? (gap + mapping->step - 1) / mapping->step : 0;
  else if (mapping->step < 0)
    taken = gap > 0 ? 0 : gap / mapping->step + 1;
  else
    taken = gap > 0 ? count : 0;
  return mapping->begin + (taken < count ? taken : count);
}

Mapping mapping_through_view(const Mapping *outer, int64_t first, int64_t step, int64_t length) {
  Mapping inner = *outer;
  inner.first = wrapping(first, outer->first, step);
  inner.step = wrapping(0, outer->step, step);
  // Keep the bases whose elements exist.
  int64_t at_start = mapping_threshold(&inner, 0), at_end = mapping_threshold(&inner, length);
  int64_t begin = inner.step < 0 ? at_end : at_start, end = inner.step < 0 ? at_start : at_end;
  inner.first = begin < end ? wrapping(inner.first, begin - inner.begin, inner.step) : 0;
  inner.begin = begin;
  inner.end = end;
  // With two elements a step is less than the length; this keeps it small with fewer.
  if (end - begin < 2) inner.step = inner.step < 0 ? -1 : 1;
  return inner;
}

Region mapping_region(const Mapping *mapping, const Region *region) {
  return (Region){region->buffer,
                  region->type,
                  wrapping(region->offset, mapping_origin(mapping), region->stride),
                  wrapping(0, mapping->step, region->stride),
                  mapping->begin,
                  mapping->end};
}

bool mapping_equal(const Mapping *a, const Mapping *b) {
  return a->first == b->first && a->step == b->step && a->begin == b->begin && a->end == b->end && a->base == b->base &&
         a->guard == b->guard && a->extent == b->extent;
}
