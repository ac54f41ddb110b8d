// Buffers whose address a host knows: memory that it has lent, and the pool's that it has been shown. They are listed,
// so that no element ever belongs to two buffers, each unaware of the other's readers and work.
#pragma once

#include "base/dtype.h"
#include "memory/buffer.h"

// Evenly spaced elements, at least one. The step is positive, and in elements.
typedef struct {
  Device *device;
  Dtype type;
  char *first;
  int64_t step, length;
} Extent;

static inline int64_t extent_span(const Extent *extent) { return (extent->length - 1) * extent->step + 1; }

// The buffer that has all these elements, or else a new one over them. Refuses any other overlap. A new reference.
Status exposure_find_or_borrow(const Extent *extent, Buffer **buffer, bool *is_new);
// Adds to what exposure_return_loans is to call once the buffer is gone.
Status exposure_on_return(Buffer *buffer, void (*done)(void *context), void *context);
// Lists a buffer of the pool, unless it is listed or empty. The caller keeps other threads from doing the same.
Status exposure_show(Buffer *buffer, Dtype type);

bool buffer_is_exposed(const Buffer *buffer);
// The storage of an exposed buffer. NULL at first; core/array owns it.
void **buffer_owner(Buffer *buffer);

// A buffer's last reference may go under a lock, so lent memory is only set aside then. This waits for the work on what
// the calling thread has set aside, and tells the host. Whoever may have released an array or a recipe calls it, once
// it holds no lock. It keeps the status message.
void exposure_return_loans(void);
