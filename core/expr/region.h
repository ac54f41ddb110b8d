// Evenly spaced elements of a buffer.
#pragma once

#include "base/dtype.h"
#include "memory/buffer.h"

// Element i lies at data + (offset + i * stride) * size. Only elements begin .. end - 1 may be touched.
typedef struct {
  Buffer *buffer;
  Dtype type;
  int64_t offset, stride, begin, end;
} Region;

static inline Region region_packed(Buffer *buffer, Dtype type, int64_t length) {
  return (Region){buffer, type, .stride = 1, .end = length};
}

static inline char *region_address(const Region *region, int64_t index) {
  int64_t bytes = (region->offset + index * region->stride) * dtype_size(region->type);
  return (char *)((uintptr_t)buffer_data(region->buffer) + (uintptr_t)bytes);
}

// The least and greatest of the buffer's elements that a region with any elements touches.
void region_span(const Region *region, int64_t *least, int64_t *greatest);
// Exact for equal strides; otherwise it may err toward true. All regions of one buffer have one element size.
bool regions_overlap(const Region *a, const Region *b);

// Whether element i of `region` is element i + *lag of `anchor`, for a lag of at most `reach` either way.
static inline bool region_runs_alongside(const Region *region, const Region *anchor, int64_t reach, int64_t *lag) {
  if (region->buffer != anchor->buffer || region->stride != anchor->stride || region->stride == 0) return false;
  int64_t distance = region->offset - anchor->offset;
  *lag = distance / region->stride;
  return distance % region->stride == 0 && *lag >= -reach && *lag <= reach;
}
