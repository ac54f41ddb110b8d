// A counted reference to a block of the pool or of a host, which remembers the streams that touched it and so orders
// them.
#pragma once

#include "base/dtype.h"
#include "device/device.h"

typedef struct Buffer Buffer;

// Uninitialised. Work on `stream` may use it at once, and work on others after buffer_acquire. When the device is
// full, the pool empties its cache and tries again before this fails with STATUS_OUT_OF_MEMORY. `bytes` may be 0.
Status buffer_create(Stream *stream, size_t bytes, Buffer **buffer);
// Likewise, but from the pool even for a tape.
Status buffer_take(Stream *stream, size_t bytes, Buffer **buffer);
// Whether there is another reference than the caller's.
bool buffer_is_shared(const Buffer *buffer);
Buffer *buffer_retain(Buffer *buffer);
// On any thread; never waits for the buffer's work. Takes NULL.
void buffer_release(Buffer *buffer);
// The sum of the buffers that this thread's releases have returned to a pool.
size_t buffer_bytes_returned(void);
void *buffer_data(const Buffer *buffer);
size_t buffer_bytes(const Buffer *buffer);

// Work that uses a buffer is queued between these two calls. The first makes the stream wait for other streams'
// writes and, to write, for their reads too. The second notes an event taken after the work, or NULL if that is
// finished; it cannot fail, since without room for the note it waits for the event. Several threads may be between the
// two at once, and a failed launch may skip the second.
Status buffer_acquire(Buffer *buffer, Stream *stream, bool write);
void buffer_used(Buffer *buffer, Event *event, bool write);
// The second, with an event of its own, for work that writes one buffer and reads another or NULL.
Status buffer_written(Buffer *to, Buffer *from, Stream *stream);

// A pin is a reference that also says "about to be read". It is held from choosing the buffer until the work is
// queued and noted, so that a writer on another thread can let that work go first.
void buffer_pin(Buffer *buffer);
void buffer_unpin(Buffer *buffer);
void buffer_wait_for_pins(Buffer *buffer);

// Copies, ordered as above. Offsets are in bytes. The download waits.
Status buffer_upload(Buffer *to, size_t offset, const void *from, size_t bytes, Stream *stream);
Status buffer_download(void *to, Buffer *from, size_t offset, size_t bytes, Stream *stream);
Status buffer_copy(Buffer *to, size_t to_offset, Buffer *from, size_t from_offset, size_t bytes, Stream *stream);

// The head of the list of recipes that read the buffer. NULL at first; core/expr owns it.
struct Expr **buffer_readers(Buffer *buffer);

// ---- Buffers whose address a host knows: memory that it has lent, and the pool's that it has been shown. They are
// listed, so that no element ever belongs to two buffers, each unaware of the other's readers and work ----

// Evenly spaced runs of adjacent elements, at least one. The step is in elements, and no less than a run.
typedef struct {
  Device *device;
  Dtype type;
  char *first;
  int64_t step, length, run;
} Extent;

static inline int64_t extent_span(const Extent *extent) { return (extent->length - 1) * extent->step + extent->run; }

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
